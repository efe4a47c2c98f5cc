/* The monitor thread. */
#include "runtime/exit/monitor.h"

#include <stdlib.h>

#include "base/os.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/wait_report.h"
#include "runtime/exit/crash.h"
#include "runtime/exit/dump.h"
#include "runtime/exit/global_exit.h"
#include "runtime/exit/hang.h"
#include "runtime/exit/stall.h"

/* A PE on another node cannot ring the doorbell, so then the monitor looks this often. */
#define POLL_EVERY (50 * ISO_MS)

#define FAILED_EXIT_GRACE ISO_SECOND
#define DEPARTED_STALL_TIME (2 * ISO_SECOND)
#define EXIT_STALL_TIME (3 * ISO_SECOND)
#define DEPARTED_WARNING_TIME (10 * ISO_SECOND)

struct iso_monitor iso_monitor;

void iso_monitor_raise(uint32_t *flag)
{
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    iso_futex_wake(flag);
}

bool iso_monitor_wait_for(uint32_t *flag, uint64_t longest)
{
    for (uint64_t end = iso_now() + longest, now; !iso_flag(flag) && (now = iso_now()) < end;)
        iso_futex_wait(flag, 0, end - now);
    return iso_flag(flag);
}

void iso_monitor_ring(int pe)
{
    uint32_t *doorbell = &iso_ending_words_of(pe)->doorbell;
    __atomic_fetch_add(doorbell, 1, __ATOMIC_RELEASE);
    iso_futex_wake(doorbell);
}

void iso_monitor_heartbeat(void)
{
    __atomic_fetch_add(&iso_monitor.heartbeats, 1, __ATOMIC_RELEASE);
}

struct departure {
    uint64_t since; /* 0 until it has been counted */
    bool first;
    bool warned;
    bool has_spread_exit;
};

static void count_departure(struct departure *departure)
{
    departure->since = iso_now();
    iso_complete_all_contexts();
    iso_wait_report_departure();
    uint32_t earlier =
        iso_fetch32(iso_default_context(), 0, ISO_ENDING_WORD(departed), ISO_ATOMIC_ADD, 1, 0);
    departure->first = earlier == 0;
    if (earlier + 1 < (uint32_t)iso_facts->n_pes)
        return;
    uint32_t global_exit =
        iso_fetch32(iso_default_context(), 0, ISO_ENDING_WORD(global_exit), ISO_ATOMIC_ADD, 0, 0);
    iso_exit_status_send(iso_facts->pe, ISO_ENDING_WORD(exit_status),
                         ISO_EXIT_STATUS_ALL_DEPARTED | global_exit);
}

/* A PE that has left main stays to serve the others, who may all be about to do the same. The
 * first one looks out for a PE that can never finish without it. */
static void poll_departure(struct departure *departure, struct iso_stall *stall)
{
    if (!departure->since) {
        count_departure(departure);
        return;
    }
    uint64_t waited = iso_now() - departure->since;
    int status = iso_monitor.exit_status;
    struct iso_text message;
    iso_text_begin(&message);
    iso_text_add(&message, "left without shmem_finalize (exit status %d)", status);

    if (status != 0 && waited > FAILED_EXIT_GRACE) {
        iso_text_add(&message, "; ending the job");
        iso_exit_status_fail(&message, status);
    } else if (departure->first && iso_stall_poll(stall, DEPARTED_STALL_TIME, true)) {
        iso_text_add(&message, ", and others wait for it; have all PEs make the same calls, or end "
                               "the job with shmem_global_exit");
        iso_stall_describe(&message);
        iso_exit_status_fail(&message, status != 0 ? status : EXIT_FAILURE);
    } else if (departure->first && !departure->warned && waited > DEPARTED_WARNING_TIME) {
        iso_say("warning: left without shmem_finalize, and stays until the other PEs finish");
        departure->warned = true;
    }
}

/* Every PE exits, and so departs in the end. Returns whether to be called again at once. */
static bool poll_global_exit(struct departure *departure, struct iso_stall *stall)
{
    if (!departure->has_spread_exit) {
        departure->has_spread_exit = true;
        stall->since = 0;
        stall->next_poll = iso_now() + ISO_SECOND;
        uint32_t value = iso_flag(&iso_monitor.global_exit);
        if (!iso_flag(&iso_ending_words_of(iso_facts->pe)->global_exit)) /* it began here */
            iso_exit_status_send(0, ISO_ENDING_WORD(global_exit), value);
        iso_exit_status_spread(ISO_ENDING_WORD(global_exit), value);
    }
    bool departing = iso_flag(&iso_monitor.departing);
    if (departing && !departure->since)
        count_departure(departure);
    struct iso_text message;
    if (!departing && iso_global_exit_is_stuck(&message)) {
        iso_exit_status_fail(&message, iso_exit_status_of_failure());
    } else if (iso_facts->pe == 0 && iso_stall_poll(stall, EXIT_STALL_TIME, false)) {
        iso_text_begin(&message);
        iso_text_add(&message,
                     "after shmem_global_exit, exit handlers or destructors wait for PEs "
                     "that will never answer; they are cut off, so output may be missing");
        iso_stall_describe(&message);
        iso_exit_status_fail(&message, iso_exit_status_of_failure());
    }
    return !departing && iso_global_exit_advance();
}

static void poll_for_deadlock(struct iso_stall *stall, uint64_t timeout)
{
    if (!iso_stall_poll(stall, timeout * ISO_SECOND, false))
        return;
    struct iso_text message;
    iso_text_begin(&message);
    iso_text_add(&message,
                 "deadlock: every PE has been blocked for %u second%s (ISOHEAP_DEADLOCK_TIMEOUT), "
                 "with nothing in flight",
                 (unsigned)timeout, timeout == 1 ? "" : "s");
    iso_stall_describe(&message);
    iso_exit_status_fail(&message, EXIT_FAILURE);
}

void *iso_monitor_run(void *unused)
{
    struct iso_ending_words *words = iso_ending_words_of(iso_facts->pe);
    uint64_t deadlock_timeout = iso_facts->pe == 0 ? iso_monitor.config.deadlock_timeout : 0;
    struct departure departure = {0};
    struct iso_stall stall = {0};
    bool message_taken = false;
    iso_life_begin();
    iso_monitor_raise(&iso_monitor.has_begun);
    while (!iso_flag(&iso_monitor.armed))
        iso_futex_wait(&iso_monitor.armed, 0, ISO_FOREVER);

    for (;; iso_monitor_heartbeat()) {
        uint32_t rings = iso_flag(&words->doorbell);
        if (iso_flag(&iso_monitor.stop))
            break;
        iso_crash_poll();
        iso_dump_poll();
        if (iso_flag(&words->exit_status))
            iso_exit_status_execute(iso_flag(&words->exit_status));
        __sync_bool_compare_and_swap(&iso_monitor.global_exit, 0, iso_flag(&words->global_exit));
        bool departing = iso_flag(&iso_monitor.departing);
        uint64_t sleep =
            iso_facts->networked || departing || deadlock_timeout ? POLL_EVERY : ISO_FOREVER;
        if (iso_flag(&iso_monitor.has_message) && !message_taken) {
            message_taken = true;
            if (iso_monitor.fault == ISO_FAULT_NETWORK)
                iso_monitor_flush_output();
            else
                iso_exit_status_report_error(iso_exit_status_of_failure());
        } else if (iso_global_exit_is_known()) {
            sleep = poll_global_exit(&departure, &stall) ? ISO_MS : POLL_EVERY;
        } else if (departing) {
            poll_departure(&departure, &stall);
        } else if (deadlock_timeout) {
            poll_for_deadlock(&stall, deadlock_timeout);
        } else {
            sleep = iso_min(sleep, iso_hang_poll());
        }
        if (!message_taken)
            sleep = iso_min(sleep, iso_life_check());
        iso_futex_wait(&words->doorbell, rings, iso_min(iso_monitor.config.tick(), sleep));
    }
    iso_dump_poll(); /* a SIGTERM may have come at the last moment */
    iso_stall_close(&stall);
    iso_life_end();
    return unused;
}
