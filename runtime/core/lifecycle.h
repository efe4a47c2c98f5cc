/* Counted initialization, and what happens when a process exits without finishing it. */
#ifndef ISO_LIFECYCLE_H
#define ISO_LIFECYCLE_H

#include <stdbool.h>

bool iso_is_initialized(void);

/* Returns whether it worked; if not, the cause has been printed. */
bool iso_init(int thread_level);

/* For shmem_init and start_pes. The latter counts once, and finalizes at exit. */
void iso_init_or_exit(bool finalize_at_exit);

void iso_finalize(void);
_Noreturn void iso_global_exit(int status);

#endif
