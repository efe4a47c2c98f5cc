/* Looks the functions up before the program runs: dlsym is not safe in a signal handler, and frees
 * the text from dlerror that the program may be about to print. */
#include "runtime/inspect/race/program/next.h"

#include "base/compiler.h"

/* The linker defines these for a section whose name is an identifier. */
extern struct iso_next first[] __asm__("__start_isoheap_next") ISO_HIDDEN;
extern struct iso_next end[] __asm__("__stop_isoheap_next") ISO_HIDDEN;

__attribute__((constructor)) static void find_all(void)
{
    for (struct iso_next *next = first; next != end; next++)
        iso_next(next);
    (void)dlerror(); /* of those whose library is not loaded */
}
