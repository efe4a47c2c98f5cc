/* What the dynamic symbols of the executable and its libraries say of their use of this library. */
#ifndef ISO_LOADED_OBJECTS_H
#define ISO_LOADED_OBJECTS_H

#include <stdbool.h>

/* Whether an object that was loaded before this library, and whose definitions therefore win, has
 * taken a routine's place. */
bool iso_tool_is_loaded(void);

/* Whether the program has a call of shmem_init or its like. A shell into which a tool has been
 * preloaded has none. */
bool iso_program_can_start(void);

#endif
