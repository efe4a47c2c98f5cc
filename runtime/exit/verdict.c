/* How the monitors agree to end the job: they elect one PE to report an error, spread the verdict,
 * and leave together. */
#include <unistd.h>

#include "base/os.h"
#include "runtime/comm/network.h"
#include "runtime/comm/rma.h"
#include "runtime/exit/monitor.h"

#define EXIT_HANDLERS_TIME (5 * ISO_SECOND)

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

void iso_monitor_print_message(void)
{
    if (!__atomic_exchange_n(&iso_monitor.message_settled, 1, __ATOMIC_ACQ_REL))
        iso_text_print(&iso_monitor.message);
    iso_futex_wake(&iso_monitor.message_settled);
}

void iso_verdict_send(int pe, uint32_t verdict)
{
    struct iso_atomic first = {ISO_ATOMIC_COMPARE_SWAP, sizeof verdict, verdict, 0};
    iso_atomic(iso_default_context(), pe, ISO_ENDING_WORD(verdict), &first, NULL, 0);
    if (iso_ending_words_of(pe))
        iso_monitor_ring(pe);
}

void iso_verdict_report_error(int status)
{
    bool wins = iso_monitor_win_node() && win(0);
    if (wins) {
        iso_monitor_print_message();
        iso_verdict_send(iso_facts->pe, ISO_VERDICT_ERROR | (unsigned)status);
    }
    iso_monitor_raise(&iso_monitor.message_settled);
}

void iso_verdict_fail(const struct iso_text *message, int status)
{
    if (__atomic_exchange_n(&iso_monitor.failing, 1, __ATOMIC_ACQ_REL))
        return;
    iso_monitor.message = *message;
    iso_verdict_report_error(status);
}

static _Noreturn void sleep_for_ever(void)
{
    for (;;)
        pause();
}

/* Every PE passes the verdict on to a logarithmic number of others, which reaches them all. */
void iso_verdict_execute(uint32_t verdict)
{
    for (long distance = 1; distance < iso_facts->n_pes; distance *= 2)
        iso_verdict_send((int)((iso_facts->pe + distance) % iso_facts->n_pes), verdict);
    iso_complete_all_contexts();
    iso_monitor_heartbeat();
    if (iso_ending_exit_is_announced())
        iso_monitor_wait_for(&iso_monitor.departing, EXIT_HANDLERS_TIME);

    if (!(verdict & ISO_VERDICT_ERROR))
        iso_monitor.config.before_exit();
    iso_monitor_heartbeat();
    iso_monitor_flush_output();
    iso_monitor_heartbeat();

    /* No PE may exit before all have flushed, as the launcher would then kill the rest. */
    iso_comm_expect_silence();
    iso_boot_barrier(iso_monitor.config.boot);
    iso_monitor_heartbeat();
    bool resumes =
        iso_flag(&iso_monitor.departing) &&
        ((verdict & ISO_VERDICT_ALL_DEPARTED) ||
         (iso_ending_exit_is_announced() && iso_monitor.exit_status == (int)(verdict & 0xff)));
    if (resumes)
        iso_comm_close();
    else
        iso_comm_freeze();
    iso_boot_stop(iso_monitor.config.boot);
    if (!resumes)
        _exit((int)(verdict & 0xff));
    iso_monitor_raise(&iso_monitor.finished);
    sleep_for_ever();
}
