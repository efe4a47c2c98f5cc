/* The launcher: ranks, nodes, and small exchanges before the library can communicate by itself.
 * With no launcher, the job is one PE. A failure of PMIx after start-up ends the job. */
#ifndef ISO_BOOT_H
#define ISO_BOOT_H

#include <stdbool.h>

#include "base/group.h"

struct iso_boot {
    struct iso_group group;
    int *local_pes; /* ascending; the first one's number also names the node */
    unsigned steps; /* taken so far */
};

extern struct iso_boot iso_boot ISO_HIDDEN;

/* The connection lasts until the stop, which is for the end of the process: launchers lose count
 * of who is in a fence when processes leave and come back. Starting again keeps it. */
iso_status iso_boot_start(void);
void iso_boot_stop(void);

const char *iso_boot_version(void);

/* These need no start-up. Whether a PMIx launcher means this process to be a PE: a program that a
 * PE has started is not. Its rank as the environment gives it, under any launcher, or 0. */
bool iso_boot_is_launched(void);
int iso_boot_rank_hint(void);

/* Whether an MPI library is loaded. */
bool iso_boot_has_mpi(void);

void iso_boot_fence(void);

/* What a PE publishes can be looked up by any other after the next collective step. The result of
 * a look-up is from malloc. */
void iso_boot_publish(const char *key, const void *data, size_t bytes);
void *iso_boot_look_up(int pe, const char *key, size_t *bytes);

/* Collective: every PE gets the `result` that comes from folding each PE's data into it, in order
 * of rank. A PE of another version may have sent another number of bytes. */
typedef void iso_boot_folder(void *result, int pe, const void *data, size_t bytes);
void iso_boot_fold(const void *mine, size_t bytes, iso_boot_folder *fold, void *result,
                   size_t result_bytes);

/* For boot.c: the steps of iso_boot.group. */
iso_status iso_boot_vote(iso_status mine);
void iso_boot_broadcast(int root, void *data, size_t bytes);
void iso_boot_node_broadcast(void *data, size_t bytes);

/* For boot.c: fails if another kind of launcher has started several processes. */
iso_status iso_boot_refuse_foreign_launcher(void);

#endif
