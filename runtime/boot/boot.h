/* How PEs find each other: ranks, nodes, and small exchanges before the library can communicate by
 * itself. They go through a launcher (launcher.h); with none, the job is one PE. */
#ifndef ISO_BOOT_H
#define ISO_BOOT_H

#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/group.h"
#include "base/lender.h"

/* What this start has asked of the launcher. */
struct iso_boot_counts {
    unsigned fences;
    unsigned look_ups;
    size_t published; /* bytes, for other nodes */
};

/* Its owner starts it as zeros, and hands it to those who need it. Only runtime/boot writes it. */
struct iso_boot {
    const struct iso_launcher *launcher;
    const struct iso_lender *lender; /* these two only during a start */
    jmp_buf *escape;
    /* The launcher ends the job when a PE dies, and has barriers after a start too. */
    bool is_supervised;
    bool can_abort;
    int threads; /* the launcher's in this process, which stay when the job stops */
    struct iso_group group;
    struct iso_group node; /* this node's PEs as a job of their own, whose steps take no fence */
    int *local_pes;        /* ascending; the first is the node's leader, and also names it */
    int nodes;             /* these three are known after the meeting */
    int *leaders;
    int own_node; /* its index among the leaders */
    struct iso_boot_counts counts;

    unsigned job_steps; /* that have taken a fence of the whole job */
    unsigned node_steps;
    struct iso_node_segment *segment; /* NULL if the node's steps are fences */
};

/* The connection lasts until the stop, which is for the end of the process: launchers lose count
 * of who is in a fence when processes leave and come back. Starting again keeps it. A stop
 * takes longer if this process may go on to be another program. */
iso_status iso_boot_start(struct iso_boot *boot);
void iso_boot_stop(struct iso_boot *boot, bool may_exec);

/* Until it is called with NULL, starts use the lender in place of a launcher. */
void iso_boot_borrow(struct iso_boot *boot, const struct iso_lender *lender, jmp_buf *escape);

/* After a failure in the middle of a start: with a lender, jumps to the escape; else it is fatal.
 */
_Noreturn void iso_boot_give_up(const struct iso_boot *boot);

/* Whether a launcher that does not supervise the job has gone. */
bool iso_boot_is_lost(const struct iso_boot *boot);

/* As this PE fails alone: has the launcher end the others. A status of 0 is a failure too, unless
 * the PE has left the launcher. A signal handler may call it. */
void iso_boot_abort(int status);

/* For PEs that all fail at exit, some much later: waits if the first would have the rest killed. */
void iso_boot_await_all_exits(const struct iso_boot *boot);

const char *iso_boot_pmix_version(void);

/* These need no start-up. Whether a launcher means this process to be a PE: a program that a
 * PE has started is not. Its rank as the environment gives it, under any launcher, or 0. */
bool iso_boot_is_launched(void);
int iso_boot_rank_hint(void);

/* As the library is loaded into a program that may start: its children will not take its place. */
void iso_boot_reserve_rank(void);

/* Whether an MPI library is loaded. */
bool iso_boot_has_mpi(void);

/* What a PE publishes can be looked up after the next fence, by any thread. The result is from
 * malloc. Fences are for start-up only; a barrier carries nothing. */
void iso_boot_publish(struct iso_boot *boot, const char *key, const void *data, size_t bytes);
void iso_boot_fence(struct iso_boot *boot);
void *iso_boot_look_up(struct iso_boot *boot, int pe, const char *key, size_t *bytes);
void iso_boot_barrier(const struct iso_boot *boot);

/* Before a start ends: this may be looked up afterwards. */
void iso_boot_keep(const struct iso_boot *boot, int pe, const char *key);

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
struct iso_boot_pe *iso_boot_meet(struct iso_boot *boot, const struct iso_meeting *meeting);
void iso_boot_end_steps(struct iso_boot *boot);

/* Every PE gets the merger of the data of all, which may come in any order and more than once. The
 * first takes a fence if the job has several nodes. */
#define ISO_BOOT_MAX_REDUCED 256
typedef void iso_boot_merger(void *into, const void *from);
void iso_boot_reduce(struct iso_boot *boot, void *data, size_t bytes, iso_boot_merger *merge);
void iso_boot_node_reduce(struct iso_boot *boot, void *data, size_t bytes, iso_boot_merger *merge);
void iso_boot_node_broadcast(struct iso_boot *boot, int local_root, void *data, size_t bytes);

/* A broadcast from the leader that leaves no copy behind. The node's PEs must share a segment. */
void iso_boot_node_share_secret(struct iso_boot *boot, void *secret, size_t bytes);

#endif
