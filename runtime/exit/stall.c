#include "runtime/exit/stall.h"

#include <stdlib.h>

#include "base/os.h"
#include "runtime/coll/team.h"
#include "runtime/comm/wait_report.h"
#include "runtime/exit/monitor.h"

#define POLL_EVERY (400 * ISO_MS) /* several of a waiter's heartbeats */
#define MAX_DESCRIBED 12

bool iso_stall_poll(struct iso_stall *stall, uint64_t duration, bool departed)
{
    uint64_t now = iso_now();
    if (now < stall->next_poll)
        return false;
    stall->next_poll = now + POLL_EVERY;
    if (!stall->heartbeats &&
        !(stall->heartbeats = calloc((size_t)iso_facts->n_pes, sizeof *stall->heartbeats)))
        return false;

    bool all_stuck = true;
    bool any_waits = false;
    uint64_t waits_ended = 0;
    for (int pe = 0; pe < iso_facts->n_pes && (all_stuck || departed); pe++) {
        iso_monitor_heartbeat(); /* a large job takes seconds */
        struct iso_wait_report report = iso_wait_report_of(pe);
        if (report.departed)
            continue;
        if (departed && report.world_call > iso_world()->calls)
            return true;
        /* Without heartbeats it is stopped or in a signal handler, and may yet do anything. */
        all_stuck &= report.stuck && report.heartbeats != stall->heartbeats[pe];
        any_waits = true;
        stall->heartbeats[pe] = report.heartbeats;
        waits_ended += report.waits_ended;
    }
    if (!all_stuck || !any_waits)
        stall->since = 0;
    else if (!stall->since || waits_ended != stall->waits_ended)
        stall->since = now;
    stall->waits_ended = waits_ended;
    return stall->since && now - stall->since >= duration;
}

void iso_stall_close(struct iso_stall *stall)
{
    free(stall->heartbeats);
}

void iso_stall_describe(struct iso_text *text)
{
    int waiting = 0;
    int described = 0;
    for (int pe = 0; pe < iso_facts->n_pes; pe++) {
        struct iso_wait_report report = iso_wait_report_of(pe);
        if (report.departed || !(report.stuck || report.world_call))
            continue;
        if (++waiting > MAX_DESCRIBED || text->length > sizeof text->chars * 2 / 3)
            continue;
        iso_wait_report_describe(text, pe, &report.details);
        described++;
    }
    if (waiting > described)
        iso_text_add(text, "\n    and %d more PEs", waiting - described);
}
