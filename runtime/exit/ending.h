/* Every way for a job to end other than shmem_finalize: an error, shmem_global_exit, and PEs that
 * leave main. Each PE has a monitor thread, asleep until then, that does the work: elects one PE
 * to report, tells the others, flushes their output and leaves the launcher in good order.
 *
 * The thread that asks may be anywhere, even in a signal handler. So it only sets flags and waits,
 * and if the monitor cannot finish in time, it ends the process by itself. */
#ifndef ISO_ENDING_H
#define ISO_ENDING_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/boot/boot.h"

struct iso_ending_config {
    struct iso_boot *boot;
    uint64_t deadlock_timeout; /* in seconds; with 0, nobody looks for a deadlock */
    uint64_t hang_time;        /* after which blocked PEs are only reported; 0 is never */
    bool handles_signals;      /* see signals.h */
    /* Sends inlined calls to the library, or lets them be again. A signal handler may call it. */
    void (*suspend_inlining)(bool suspended);
    /* Called by the monitor when the job ends without an error, while every PE is still there. */
    void (*before_exit)(void);
    /* Called by the monitor as SIGTERM ends the job: on each PE, and then on the one that prints
     * the dump, which may until the deadline reach the others that have answered. */
    void (*note_termination)(void);
    void (*conclude_termination)(uint64_t deadline, bool have_all_answered);
    /* Calls exit as shmem_global_exit would. */
    void (*exit_here)(int status);
    /* Work that the monitor does in between. It returns how long it can wait to be called again. */
    uint64_t (*tick)(void);
};

/* Before the heap opens. */
void iso_ending_open(const struct iso_ending_config *config);

/* Starts the monitor, which does nothing until it is armed at the end of start-up. */
iso_status iso_ending_start(void);
void iso_ending_arm(void);
void iso_ending_close(void);

/* Has the monitor tick soon. */
void iso_ending_wake(void);

/* The process is exiting. Returns once all the others are too, and it may finish. */
void iso_ending_depart(int status, bool may_be_in_handler);

/* For a failure that every process has, before they can reach each other. */
void iso_ending_say_alone(const char *failure);

#endif
