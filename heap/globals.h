/* Moves the executable's variables into shared memory, where neighbours reach them as they do the
 * heap. They stay there for the life of the process; a forked child gets a private copy. */
#ifndef ISO_GLOBALS_H
#define ISO_GLOBALS_H

#include "base/group.h"
#include "heap/image.h"

/* Fails, saying why, if sharing them could change what the program sees. Other threads are the
 * caller's concern. */
iso_status iso_globals_can_be_shared(const struct iso_image *image);

/* Moves them ahead of time, while the process has one thread. If that fails, they stay private. */
void iso_globals_move_alone(const struct iso_image *image);
bool iso_globals_are_moved(void);

/* Collective on a node. `slot_size` is the largest writable_size in the job. Unless they have been
 * moved, no thread but the caller may be writing the variables. Fails on every PE or on none; they
 * remain usable either way. */
iso_status iso_globals_share(const struct iso_group *node, const struct iso_image *image,
                             size_t slot_size);

bool iso_globals_are_shared(void);

/* They stay where they are, but count as private. */
void iso_globals_stop_sharing(void);

/* Where a neighbour's span starts here. It must run the same executable. */
char *iso_globals_of(int local_rank, int span);
char *iso_globals_relocated_of(int local_rank);

/* Where all the neighbours' are. */
struct iso_region iso_globals_mapping(void);

#endif
