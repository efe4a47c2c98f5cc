/* What the two sides of ending.h share: ending.c, which any thread calls, and the monitor thread.
 */
#ifndef ISO_MONITOR_H
#define ISO_MONITOR_H

#include <signal.h>

#include "base/callers.h"
#include "runtime/comm/facts.h"
#include "runtime/exit/ending.h"
#include "runtime/exit/unsupervised.h"

/* In every PE's arena. */
struct iso_ending_words {
    uint32_t doorbell;
    uint32_t global_exit; /* the first that this PE was told of */
    uint32_t exit_status; /* the job's, which ends this PE */
    uint32_t reporter;    /* on each node's first PE, and on PE 0 for the job */
    uint32_t departed;    /* on PE 0: how many PEs have left main */
    uint32_t crashes;     /* these two on each node's first PE */
    uint32_t crash_printed;
    struct iso_unsupervised_words unsupervised;
};

/* In place of a reporter: SIGTERM is ending the job, and the dump has said so. */
#define ISO_REPORTER_DUMP UINT32_MAX

#define ISO_ENDING_WORD(name)                                                                      \
    iso_place_plus(iso_monitor.words, offsetof(struct iso_ending_words, name))

/* What the words `global_exit` and `exit_status` hold, with a status in the low byte. The last two
 * can come together. */
#define ISO_EXIT_STATUS_ERROR 0x100U
#define ISO_EXIT_STATUS_GLOBAL_EXIT 0x200U
#define ISO_EXIT_STATUS_ALL_DEPARTED 0x400U

/* The flags are set once, and are futexes where somebody waits for them. */
struct iso_monitor {
    struct iso_ending_config config;
    struct iso_place words;
    pid_t process;            /* 0 unless the monitor is running */
    sigset_t program_signals; /* that were blocked at initialization */

    uint32_t has_begun;
    uint32_t armed;
    uint32_t stop;
    uint32_t heartbeats;

    uint32_t failing;
    uint32_t has_message;
    uint32_t message_settled; /* printed, or left to another PE */
    enum iso_fault fault;
    struct iso_text message;
    struct iso_callers callers; /* which only the PE that prints it looks up */

    uint32_t global_exit; /* as in the words, once this PE acts on it */
    uint32_t departing;
    int exit_status;
    uint32_t finished; /* the departing thread may go on */
};

extern struct iso_monitor iso_monitor ISO_HIDDEN;

static inline uint32_t iso_flag(const uint32_t *flag)
{
    return __atomic_load_n(flag, __ATOMIC_ACQUIRE);
}

static inline struct iso_ending_words *iso_ending_words_of(int pe)
{
    return (struct iso_ending_words *)iso_mapped(pe, iso_monitor.words);
}

/* monitor.c: the thread, and the flags by which others talk to it. */
void *iso_monitor_run(void *unused);
void iso_monitor_raise(uint32_t *flag);
bool iso_monitor_wait_for(uint32_t *flag, uint64_t longest); /* whether it was raised in time */
void iso_monitor_ring(int pe);                               /* which must be mapped */
void iso_monitor_heartbeat(void); /* shows that the monitor is not stuck */

/* exit_status.c: returns whether this PE is the first of its node to have something to report. */
bool iso_monitor_win_node(void);

/* Unless that has been settled already. */
void iso_monitor_print_message(void (*add_callers)(struct iso_text *, const struct iso_callers *,
                                                   int));

/* Runs for election with the monitor's message. The winner prints it and gives the job its exit
 * status; a loser prints nothing, and waits for that. */
void iso_exit_status_report_error(int status);

/* The same with a message of the monitor's own, unless this PE is failing already. */
void iso_exit_status_fail(const struct iso_text *message, int status);

/* The status of a job that fails: shmem_global_exit's, unless there is none or it is 0. */
int iso_exit_status_of_failure(void);

/* A PE keeps the first value that each word gets. If every PE spreads one, all get it. */
void iso_exit_status_send(int pe, struct iso_place word, uint32_t value);
void iso_exit_status_spread(struct iso_place word, uint32_t value);

/* Ends this PE, together with the others. */
_Noreturn void iso_exit_status_execute(uint32_t value);

/* flush.c: gives up after a time. */
void iso_monitor_flush_output(void);

#endif
