/* The monitor thread. */
#include "runtime/exit/monitor.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/os.h"
#include "runtime/boot/boot.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/shutdown.h"
#include "runtime/comm/wait_report.h"
#include "runtime/exit/stall.h"

/* A PE on another node cannot ring the doorbell, so then the monitor looks this often. */
#define LOOK_EVERY (50 * ISO_MS)

#define EXIT_HANDLERS_TIME (5 * ISO_SECOND)
#define FAILED_EXIT_GRACE ISO_SECOND
#define DEPARTED_STALL_TIME (2 * ISO_SECOND)
#define DEPARTED_WARNING_TIME (10 * ISO_SECOND)

#define WORD(name) iso_place_plus(iso_monitor.words, offsetof(struct iso_ending_words, name))

struct iso_monitor iso_monitor;

void iso_monitor_raise(uint32_t *flag)
{
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    iso_futex_wake(flag);
}

void iso_monitor_ring(int pe)
{
    uint32_t *doorbell = &iso_ending_words_of(pe)->doorbell;
    __atomic_fetch_add(doorbell, 1, __ATOMIC_RELEASE);
    iso_futex_wake(doorbell);
}

static void beat(void)
{
    __atomic_fetch_add(&iso_monitor.beats, 1, __ATOMIC_RELEASE);
}

static bool win(int judge)
{
    uint32_t me = (uint32_t)iso_facts->pe + 1;
    uint32_t earlier =
        iso_fetch32(iso_default_context(), judge, WORD(speaker), ISO_ATOMIC_COMPARE_SWAP, me, 0);
    return earlier == 0 || earlier == me;
}

bool iso_monitor_win_node(void)
{
    return win(iso_node_of(iso_facts->pe));
}

void iso_monitor_print_message(void)
{
    if (!__atomic_exchange_n(&iso_monitor.message_settled, 1, __ATOMIC_ACQ_REL))
        iso_text_print(&iso_monitor.message);
    iso_futex_wake(&iso_monitor.message_settled);
}

static void pass_verdict(int pe, uint32_t verdict)
{
    struct iso_atomic first = {ISO_ATOMIC_COMPARE_SWAP, sizeof verdict, verdict, 0};
    iso_atomic(iso_default_context(), pe, WORD(verdict), &first, NULL, 0);
    if (iso_ending_words_of(pe))
        iso_monitor_ring(pe);
}

/* The loser says nothing, and waits for the winner's verdict. */
static void speak_or_defer(int status)
{
    bool wins = iso_monitor_win_node() && win(0);
    if (wins) {
        iso_monitor_print_message();
        pass_verdict(iso_facts->pe, ISO_VERDICT_ERROR | (unsigned)status);
    }
    iso_monitor_raise(&iso_monitor.message_settled);
}

static void fail(const struct iso_text *message, int status)
{
    if (__atomic_exchange_n(&iso_monitor.failing, 1, __ATOMIC_ACQ_REL))
        return;
    iso_monitor.message = *message;
    speak_or_defer(status);
}

static _Noreturn void rest_for_ever(void)
{
    for (;;)
        pause();
}

/* Every PE passes the verdict on to a logarithmic number of others, which reaches them all. */
static _Noreturn void carry_out(uint32_t verdict)
{
    for (long distance = 1; distance < iso_facts->n_pes; distance *= 2)
        pass_verdict((int)((iso_facts->pe + distance) % iso_facts->n_pes), verdict);
    iso_complete_all_contexts();
    beat();
    for (uint64_t end = iso_now() + EXIT_HANDLERS_TIME;
         iso_ending_exit_is_announced() && !iso_flag(&iso_monitor.departing) && iso_now() < end;)
        iso_futex_wait(&iso_monitor.departing, 0, LOOK_EVERY);

    if (!(verdict & ISO_VERDICT_ERROR))
        iso_monitor.config.before_exit();
    beat();
    iso_monitor_flush_output();
    beat();

    /* No PE may exit before all have flushed, as the launcher would then kill the rest. */
    iso_comm_expect_silence();
    iso_boot_fence();
    beat();
    bool resumes =
        iso_flag(&iso_monitor.departing) &&
        ((verdict & ISO_VERDICT_ALL_DEPARTED) ||
         (iso_ending_exit_is_announced() && iso_monitor.exit_status == (int)(verdict & 0xff)));
    if (resumes)
        iso_comm_close();
    else
        iso_comm_freeze();
    iso_boot_stop();
    if (!resumes)
        _exit((int)(verdict & 0xff));
    iso_monitor_raise(&iso_monitor.finished);
    rest_for_ever();
}

struct departure {
    uint64_t since; /* 0 until it has been counted */
    bool first;
    bool warned;
};

static void count_departure(struct departure *departure)
{
    departure->since = iso_now();
    iso_complete_all_contexts();
    iso_wait_report_departure();
    uint32_t earlier = iso_fetch32(iso_default_context(), 0, WORD(departed), ISO_ATOMIC_ADD, 1, 0);
    departure->first = earlier == 0;
    if (earlier + 1 == (uint32_t)iso_facts->n_pes)
        pass_verdict(iso_facts->pe, ISO_VERDICT_ALL_DEPARTED);
}

/* A PE that has left main stays to serve the others, who may all be about to do the same. The
 * first one looks out for a PE that can never finish without it. */
static void attend_departure(struct departure *departure, struct iso_stall *stall)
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
        fail(&message, status);
    } else if (departure->first && iso_stall_look(stall, DEPARTED_STALL_TIME, true)) {
        iso_text_add(&message, ", and others wait for it; have all PEs make the same calls, or end "
                               "the job with shmem_global_exit");
        iso_stall_describe(&message, iso_monitor.config.call_sites);
        fail(&message, status != 0 ? status : EXIT_FAILURE);
    } else if (departure->first && !departure->warned && waited > DEPARTED_WARNING_TIME) {
        iso_say("warning: left without shmem_finalize, and stays until the other PEs finish");
        departure->warned = true;
    }
}

static void look_for_deadlock(struct iso_stall *stall, uint64_t timeout)
{
    if (!iso_stall_look(stall, timeout * ISO_SECOND, false))
        return;
    struct iso_text message;
    iso_text_begin(&message);
    iso_text_add(&message,
                 "deadlock: every PE has been blocked for %u second%s (ISOHEAP_DEADLOCK_TIMEOUT), "
                 "with nothing in flight",
                 (unsigned)timeout, timeout == 1 ? "" : "s");
    iso_stall_describe(&message, iso_monitor.config.call_sites);
    fail(&message, EXIT_FAILURE);
}

void *iso_monitor_run(void *unused)
{
    struct iso_ending_words *words = iso_ending_words_of(iso_facts->pe);
    uint64_t deadlock_timeout = iso_facts->pe == 0 ? iso_monitor.config.deadlock_timeout : 0;
    struct departure departure = {0};
    struct iso_stall stall = {0};
    bool message_taken = false;
    while (!iso_flag(&iso_monitor.armed))
        iso_futex_wait(&iso_monitor.armed, 0, ISO_FOREVER);

    for (;; beat()) {
        uint32_t rings = iso_flag(&words->doorbell);
        if (iso_flag(&iso_monitor.stop))
            break;
        if (iso_flag(&words->verdict))
            carry_out(iso_flag(&words->verdict));
        bool departing = iso_flag(&iso_monitor.departing);
        if (iso_flag(&iso_monitor.has_message) && !message_taken) {
            message_taken = true;
            if (iso_monitor.fault == ISO_FAULT_NETWORK)
                iso_monitor_flush_output();
            else
                speak_or_defer(EXIT_FAILURE);
        } else if (departing) {
            attend_departure(&departure, &stall);
        } else if (deadlock_timeout) {
            look_for_deadlock(&stall, deadlock_timeout);
        }
        iso_futex_wait(&words->doorbell, rings,
                       iso_facts->networked || departing || deadlock_timeout ? LOOK_EVERY
                                                                             : ISO_FOREVER);
    }
    iso_stall_forget(&stall);
    return unused;
}
