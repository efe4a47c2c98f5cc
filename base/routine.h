/* Which public routine a thread is in, for messages and the profile. The generator numbers the
 * routines, from 1, and stores the number on entry to each. */
#ifndef ISO_ROUTINE_H
#define ISO_ROUTINE_H

#include <stdint.h>

#include "base/compiler.h"

#define ISO_ROUTINE_NONE 0
#define ISO_ROUTINE_LIMIT 2560
#define ISO_ROUTINE_NAME_SIZE 48

extern ISO_THREAD_LOCAL unsigned iso_routine ISO_HIDDEN;
extern ISO_THREAD_LOCAL const void *iso_caller ISO_HIDDEN; /* where it returns to */

/* A tool's record of the functions that the program is in. A loop's task has its own. */
extern ISO_THREAD_LOCAL uint64_t iso_call_path ISO_HIDDEN;

extern const char iso_routine_names[ISO_ROUTINE_LIMIT][ISO_ROUTINE_NAME_SIZE] ISO_HIDDEN;

static inline const char *iso_routine_name(unsigned routine)
{
    return iso_routine_names[routine < ISO_ROUTINE_LIMIT ? routine : ISO_ROUTINE_NONE];
}

#endif
