/* How the monitors agree to end the job: they elect one PE to report an error, spread the exit
 * status, and leave together. */
#include <stdlib.h>
#include <unistd.h>

#include "base/os.h"
#include "runtime/comm/network.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/threads.h"
#include "runtime/exit/global_exit.h"
#include "runtime/exit/monitor.h"

static bool win(int arbiter_pe)
{
    uint32_t me = (uint32_t)iso_facts->pe + 1;
    uint32_t earlier = iso_fetch32(iso_default_context(), arbiter_pe, ISO_ENDING_WORD(reporter),
                                   ISO_ATOMIC_COMPARE_SWAP, me, 0);
    return earlier == 0 || earlier == me;
}

bool iso_monitor_win_node(void)
{
    return win(iso_node_of(iso_facts->pe));
}

void iso_monitor_print_message(void (*add_callers)(struct iso_text *, const struct iso_callers *,
                                                   int))
{
    struct iso_text message = iso_monitor.message;
    add_callers(&message, &iso_monitor.callers, 4);
    if (!__atomic_exchange_n(&iso_monitor.message_settled, 1, __ATOMIC_ACQ_REL))
        iso_text_print(&message);
    iso_futex_wake(&iso_monitor.message_settled);
}

void iso_exit_status_send(int pe, struct iso_place word, uint32_t value)
{
    struct iso_atomic first = {ISO_ATOMIC_COMPARE_SWAP, sizeof value, value, 0};
    iso_atomic(iso_default_context(), pe, word, &first, NULL, 0);
    if (iso_ending_words_of(pe))
        iso_monitor_ring(pe);
}

void iso_exit_status_report_error(int status)
{
    bool wins = iso_monitor_win_node() && win(0);
    if (wins) {
        iso_monitor_print_message(iso_text_add_called_from);
        iso_exit_status_send(iso_facts->pe, ISO_ENDING_WORD(exit_status),
                             ISO_EXIT_STATUS_ERROR | (unsigned)status);
    }
    iso_monitor_raise(&iso_monitor.message_settled);
}

void iso_exit_status_fail(const struct iso_text *message, int status)
{
    if (__atomic_exchange_n(&iso_monitor.failing, 1, __ATOMIC_ACQ_REL))
        return;
    iso_monitor.message = *message;
    iso_exit_status_report_error(status);
}

int iso_exit_status_of_failure(void)
{
    return iso_global_exit_status() != 0 ? iso_global_exit_status() : EXIT_FAILURE;
}

void iso_exit_status_spread(struct iso_place word, uint32_t value)
{
    for (long distance = 1; distance < iso_facts->n_pes; distance *= 2)
        iso_exit_status_send((int)((iso_facts->pe + distance) % iso_facts->n_pes), word, value);
    iso_complete_all_contexts();
    iso_monitor_heartbeat();
}

/* The destructors that come after this library's are still to run. */
static _Noreturn void watch_the_rest(void)
{
    struct iso_text message;
    while (!iso_global_exit_is_known() || !iso_global_exit_is_stuck(&message))
        iso_nap(100 * ISO_MS);
    iso_text_print(&message);
    _exit(iso_exit_status_of_failure());
}

void iso_exit_status_execute(uint32_t value)
{
    bool has_failed = value & ISO_EXIT_STATUS_ERROR;
    if (value & ISO_EXIT_STATUS_GLOBAL_EXIT) /* this may be the first that the PE hears of it */
        __atomic_store_n(&iso_monitor.global_exit, value, __ATOMIC_RELEASE);
    iso_exit_status_spread(ISO_ENDING_WORD(exit_status), value);
    if (!has_failed)
        iso_monitor.config.before_exit();
    iso_monitor_heartbeat();
    iso_monitor_flush_output();
    iso_monitor_heartbeat();

    /* No PE may exit before all have flushed, as the launcher would then kill the rest. */
    iso_closing_barrier(ISO_CLOSING_EXIT);
    iso_life_end();
    iso_monitor_heartbeat();
    iso_threads_exclude(0);
    if (has_failed)
        iso_comm_freeze();
    else
        iso_comm_close();
    iso_boot_stop(iso_monitor.config.boot, false);
    if (has_failed)
        _exit((int)(value & 0xff));
    iso_monitor_raise(&iso_monitor.finished);
    watch_the_rest();
}
