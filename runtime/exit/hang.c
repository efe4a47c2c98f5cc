#include "runtime/exit/hang.h"

#include "base/os.h"
#include "runtime/comm/wait_report.h"
#include "runtime/exit/dump.h"
#include "runtime/exit/monitor.h"
#include "runtime/exit/states.h"

#define LOOK_EVERY (3 * ISO_SECOND)

static struct {
    uint64_t next_look;
    bool has_reported;
    uint64_t waits_ended; /* by then */
} hang;

void iso_hang_open(void)
{
    memset(&hang, 0, sizeof hang);
}

uint64_t iso_hang_poll(void)
{
    uint64_t patience = iso_monitor.config.hang_time;
    uint64_t now = iso_now();
    if (iso_facts->pe != 0 || patience == 0)
        return ISO_FOREVER;
    if (now < hang.next_look)
        return hang.next_look - now;
    uint64_t shortest = iso_wait_report_hung_for(0);
    for (int pe = 1; pe < iso_facts->n_pes && shortest >= patience; pe++)
        if (iso_node_of(pe) == 0)
            shortest = iso_min(shortest, iso_wait_report_hung_for(pe));
    hang.has_reported &= hang.waits_ended == iso_wait_report_of(0).waits_ended;
    if (shortest >= patience && !hang.has_reported)
        iso_dump_survey();
    uint64_t rest = shortest >= patience ? LOOK_EVERY : patience - shortest + ISO_SECOND / 4;
    hang.next_look = now + rest;
    return rest;
}

static bool may_print(void)
{
    return true;
}

void iso_hang_judge(const struct iso_pe_groups *groups)
{
    int hung = 0;
    for (int i = 0; i < groups->count; i++)
        hung += groups->groups[i].state.is_hung ? groups->groups[i].pes.size : 0;
    if (hung < iso_facts->n_pes)
        return;
    struct iso_text cause = {0};
    unsigned seconds = (unsigned)(iso_monitor.config.hang_time / ISO_SECOND);
    iso_text_add(
        &cause,
        "warning: every PE has been blocked for %u second%s, with nothing in flight, which "
        "looks like a deadlock",
        seconds, seconds == 1 ? "" : "s");
    iso_states_print(cause.chars, groups, may_print);
    hang.has_reported = true;
    hang.waits_ended = iso_wait_report_of(0).waits_ended;
}
