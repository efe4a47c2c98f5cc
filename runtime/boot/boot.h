/* The launcher: ranks, nodes, and small exchanges before the library can communicate by itself.
 * With no launcher, the job is one PE. A failure of PMIx after start-up ends the job. */
#ifndef ISO_BOOT_H
#define ISO_BOOT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/group.h"

/* What this start has asked of the launcher. */
struct iso_boot_counts {
    unsigned fences;
    unsigned look_ups;
    size_t published; /* bytes, for other nodes */
};

struct iso_boot {
    struct iso_group group;
    struct iso_group node; /* this node's PEs as a job of their own, whose steps take no fence */
    int *local_pes;        /* ascending; the first is the node's leader, and also names it */
    int nodes;             /* these two are known after the meeting */
    int *leaders;
    unsigned steps; /* that have taken a fence of the whole job */
    struct iso_boot_counts counts;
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

/* What a PE publishes can be looked up after the next fence: by any PE, or by its neighbours alone.
 * The result of a look-up is from malloc. */
void iso_boot_publish(const char *key, const void *data, size_t bytes);
void iso_boot_publish_on_node(const char *key, const void *data, size_t bytes);
void *iso_boot_look_up(int pe, const char *key, size_t *bytes);

struct iso_meeting {
    const void *mine;
    void *result;
    size_t bytes; /* of each */
    uint32_t tag;

    /* Adds a PE's data, or the result of the node that it leads, to a result that began as zeros.
     * They come in order of rank. A PE of another version may have sent another number of bytes. */
    void (*fold)(void *result, int pe, const void *data, size_t bytes);
};

struct iso_boot_pe {
    int leader;
    uint32_t tag;
};

/* The first step of a start, which takes two fences. Only leaders get the result; every PE gets a
 * table of all PEs, from malloc. The groups' steps, and those below, work from then until their
 * end.
 */
struct iso_boot_pe *iso_boot_meet(const struct iso_meeting *meeting);
void iso_boot_end_steps(void);

/* Every PE gets the merger of the data of all, which may come in any order and more than once. The
 * first takes a fence if the job has several nodes. */
#define ISO_BOOT_MAX_REDUCED 256
typedef void iso_boot_merger(void *into, const void *from);
void iso_boot_reduce(void *data, size_t bytes, iso_boot_merger *merge);
void iso_boot_node_reduce(void *data, size_t bytes, iso_boot_merger *merge);
void iso_boot_node_broadcast(int local_root, void *data, size_t bytes);

/* For boot.c: fails if another kind of launcher has started several processes. */
iso_status iso_boot_refuse_foreign_launcher(void);

#endif
