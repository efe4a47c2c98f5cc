/* Lets other libraries start their threads, whatever `ulimit -s` says.
 *
 * A workaround: PMIx and UCX take the process's default size of stack, which may be too small to
 * hold the program's thread-local variables, or too large to map. So between these calls, such a
 * default becomes the size of the library's own stacks. It can go once both choose a size. */
#ifndef ISO_DEFAULT_STACK_H
#define ISO_DEFAULT_STACK_H

#include <stddef.h>

size_t iso_default_stack_adjust(void);
void iso_default_stack_restore(size_t previous);

#endif
