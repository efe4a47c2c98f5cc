#include "runtime/exit/ending.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/fortran.h"
#include "base/os.h"
#include "base/routine.h"
#include "base/settings.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/network.h"
#include "runtime/exit/dump.h"
#include "runtime/exit/global_exit.h"
#include "runtime/exit/hang.h"
#include "runtime/exit/monitor.h"
#include "runtime/exit/signals.h"
#include "runtime/exit/states.h"

#define ELECTION_TIME (2 * ISO_SECOND)
#define ENDING_TIME (8 * ISO_SECOND)

/* Long enough for a launcher to end this process because rank 0 has failed in the same way. */
#define RANK_0_HEAD_START (3 * ISO_SECOND)

static pthread_t monitor_thread;

static void sleep_for(uint64_t duration)
{
    uint32_t never = 0;
    iso_monitor_wait_for(&never, duration);
}

static _Noreturn void exit_now(int status)
{
    if (ftrylockfile(stdout) == 0)
        fflush_unlocked(stdout);
    iso_boot_abort(status);
    _exit(status);
}

static _Noreturn void end_alone(struct iso_text message, const struct iso_callers *callers)
{
    if (ftrylockfile(stdout) == 0)
        fflush_unlocked(stdout);
    iso_flush_fortran_units();
    if (iso_boot_rank_hint() > 0 && iso_boot_is_launched())
        sleep_for(RANK_0_HEAD_START);
    iso_text_add_called_from(&message, callers, 4);
    iso_text_print(&message);
    iso_boot_abort(EXIT_FAILURE);
    _exit(EXIT_FAILURE);
}

static int failed_status(void)
{
    uint32_t value = iso_flag(&iso_ending_words_of(iso_facts->pe)->exit_status);
    return value & ISO_EXIT_STATUS_ERROR ? (int)(value & 0xff) : iso_exit_status_of_failure();
}

static void end_job(const struct iso_text *message, enum iso_fault fault)
{
    struct iso_callers callers =
        fault == ISO_FAULT_MISUSE ? iso_callers_of_routine() : (struct iso_callers){0};
    if (iso_monitor.process != getpid() || !iso_flag(&iso_monitor.armed))
        end_alone(*message, &callers);
    bool is_monitor = pthread_equal(pthread_self(), monitor_thread);
    if (fault != ISO_FAULT_NETWORK && !is_monitor && !iso_comm_is_held_here())
        iso_global_exit_excuse_failure();
    /* What goes wrong while the job is ending is a consequence, and not worth a message. */
    const uint32_t *job = &iso_ending_words_of(iso_facts->pe)->exit_status;
    bool was_ending = iso_flag(job);
    if (!was_ending && !__atomic_exchange_n(&iso_monitor.failing, 1, __ATOMIC_ACQ_REL)) {
        iso_monitor.message = *message;
        iso_monitor.callers = callers;
        iso_monitor.fault = fault;
        if (fault == ISO_FAULT_NETWORK) {
            /* This thread may hold the network's lock, and the others may be out of reach. */
            bool reports = iso_monitor_win_node();
            if (reports)
                iso_text_print(message);
            iso_monitor_raise(&iso_monitor.message_settled);
            iso_monitor_raise(&iso_monitor.has_message);
            iso_monitor_ring(iso_facts->pe);
            sleep_for(reports ? 200 * ISO_MS : ISO_SECOND); /* the monitor flushes meanwhile */
            exit_now(EXIT_FAILURE);
        }
        iso_monitor_raise(&iso_monitor.has_message);
        iso_monitor_ring(iso_facts->pe);
        if (is_monitor || !iso_monitor_wait_for(&iso_monitor.message_settled, ELECTION_TIME))
            iso_monitor_print_message(iso_text_outline_called_from);
    }
    if (!is_monitor)
        sleep_for(ENDING_TIME);
    if (was_ending && !(iso_flag(job) & ISO_EXIT_STATUS_ERROR)) /* this alone fails the job */
        iso_text_print(message);
    exit_now(failed_status());
}

__attribute__((constructor(101))) static void take_over_fatal_errors(void)
{
    iso_log.end_job = end_job;
    if (iso_boot_is_launched()) /* for a call before shmem_init */
        iso_log.pe = iso_boot_rank_hint();
}

void iso_ending_open(const struct iso_ending_config *config)
{
    ISO_ASSERT(iso_monitor.process != getpid());
    memset(&iso_monitor, 0, sizeof iso_monitor);
    iso_monitor.config = *config;
    iso_monitor.words = iso_arena_reserve(sizeof(struct iso_ending_words));
    iso_dump_open();
    iso_hang_open();
}

iso_status iso_ending_start(void)
{
    iso_life_prepare();
    if (iso_thread_start("end", iso_monitor_run, NULL, &monitor_thread) != ISO_OK)
        return ISO_FAILED;
    iso_monitor.process = getpid();
    /* Until then, neighbours would miss this PE's death. */
    while (!iso_flag(&iso_monitor.has_begun))
        iso_futex_wait(&iso_monitor.has_begun, 0, ISO_FOREVER);
    return ISO_OK;
}

void iso_ending_arm(void)
{
    iso_states_follow_this_thread();
    pthread_sigmask(SIG_BLOCK, NULL, &iso_monitor.program_signals);
    if (iso_monitor.config.handles_signals)
        iso_signals_install();
    iso_monitor_raise(&iso_monitor.armed);
}

void iso_ending_wake(void)
{
    iso_monitor_ring(iso_facts->pe);
}

void iso_ending_close(void)
{
    if (!iso_monitor.process)
        return;
    iso_signals_remove();
    iso_monitor_raise(&iso_monitor.stop);
    iso_monitor_raise(&iso_monitor.armed);
    iso_monitor_ring(iso_facts->pe);
    iso_thread_join(monitor_thread);
    iso_monitor.process = 0;
}

void iso_ending_depart(int status, bool may_be_in_handler)
{
    fflush(stdout); /* exit does so only after this, and the wait may be long */
    iso_monitor.exit_status = status;
    iso_monitor_raise(&iso_monitor.departing);
    iso_monitor_ring(iso_facts->pe);

    /* A signal handler may have interrupted this thread while it held a lock that the monitor
     * needs: the network's, which can be seen, or malloc's, which shows when the heartbeats stop.
     * They also stop in an outage of the network. */
    uint64_t timeout = iso_comm_is_held_here() ? 200 * ISO_MS : ENDING_TIME / 2;
    uint64_t outage = iso_settings[ISO_SET_PEER_TIMEOUT].number;
    if (iso_facts->networked && !may_be_in_handler && !iso_comm_is_held_here())
        timeout += outage ? outage * ISO_SECOND : ISO_FOREVER / 2; /* which can be added to */
    for (uint32_t heartbeats = iso_flag(&iso_monitor.heartbeats) - 1;
         heartbeats != iso_flag(&iso_monitor.heartbeats);) {
        heartbeats = iso_flag(&iso_monitor.heartbeats);
        if (iso_monitor_wait_for(&iso_monitor.finished, timeout))
            return;
    }
    uint32_t job = iso_flag(&iso_ending_words_of(iso_facts->pe)->exit_status);
    if (!job && iso_monitor_win_node()) {
        iso_routine = ISO_ROUTINE_NONE;
        iso_say("left without shmem_finalize, with status %d, while in the middle of a call; "
                "ending the job",
                status);
    }
    fcloseall();
    /* Only a PE that is alone, or that all have followed, can leave without cutting others off. */
    bool is_harmless = iso_facts->n_pes == 1 || (job & ISO_EXIT_STATUS_ALL_DEPARTED);
    if ((job & ISO_EXIT_STATUS_ERROR) || (status == 0 && !is_harmless))
        status = failed_status();
    if (!is_harmless)
        iso_boot_abort(status);
    _exit(status);
}

void iso_ending_say_alone(const char *failure)
{
    if (iso_boot_rank_hint() == 0) {
        iso_say("%s", failure);
        return;
    }
    /* The failure may be this PE's only; but a launcher that is refused fails them all alike. */
    bool may_be_alone = iso_boot_is_launched();
    sleep_for(may_be_alone ? RANK_0_HEAD_START : 500 * ISO_MS);
    if (may_be_alone)
        iso_say("%s", failure);
}
