/* What the two sides of ending.h share: ending.c, which any thread calls, and the monitor thread.
 */
#ifndef ISO_MONITOR_H
#define ISO_MONITOR_H

#include "base/log.h"
#include "runtime/comm/facts.h"
#include "runtime/exit/ending.h"

/* In every PE's arena. */
struct iso_ending_words {
    uint32_t doorbell;
    uint32_t verdict;
    uint32_t reporter; /* on each node's first PE, and on PE 0 for the job */
    uint32_t departed; /* on PE 0: how many PEs have left main */
    uint32_t crashes;  /* these two on each node's first PE */
    uint32_t crash_printed;
};

/* In place of a reporter: SIGTERM is ending the job, and the dump has said so. */
#define ISO_REPORTER_DUMP UINT32_MAX

#define ISO_ENDING_WORD(name)                                                                      \
    iso_place_plus(iso_monitor.words, offsetof(struct iso_ending_words, name))

/* A verdict is one of these, with an exit status in its low byte. */
#define ISO_VERDICT_ERROR 0x100U
#define ISO_VERDICT_EXIT 0x200U
#define ISO_VERDICT_ALL_DEPARTED 0x400U

/* The flags are set once, and are futexes where somebody waits for them. */
struct iso_monitor {
    struct iso_ending_config config;
    struct iso_place words;

    uint32_t armed;
    uint32_t stop;
    uint32_t heartbeats;

    uint32_t failing;
    uint32_t has_message;
    uint32_t message_settled; /* printed, or left to another PE */
    enum iso_fault fault;
    struct iso_text message;

    uint32_t exit_announced; /* some thread is in shmem_global_exit */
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

/* verdict.c: returns whether this PE is the first of its node to have something to report. */
bool iso_monitor_win_node(void);

/* Unless that has been settled already. */
void iso_monitor_print_message(void);

/* Runs for election with the monitor's message. The winner prints it and gives the verdict; a loser
 * prints nothing, and waits for that verdict. */
void iso_verdict_report_error(int status);

/* The same with a message of the monitor's own, unless this PE is failing already. */
void iso_verdict_fail(const struct iso_text *message, int status);

/* A PE keeps the first verdict that it gets. */
void iso_verdict_send(int pe, uint32_t verdict);
_Noreturn void iso_verdict_execute(uint32_t verdict);

/* flush.c: gives up after a time. */
void iso_monitor_flush_output(void);

#endif
