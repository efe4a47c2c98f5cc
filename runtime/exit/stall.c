#include "runtime/exit/stall.h"

#include <stdlib.h>

#include "base/os.h"
#include "base/routine.h"
#include "base/symbols.h"
#include "heap/image.h"
#include "runtime/coll/team.h"
#include "runtime/comm/lock.h"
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

static void describe_wait(struct iso_text *text, int pe, struct iso_wait_details *details,
                          bool call_sites)
{
    details->text[sizeof details->text - 1] = '\0';
    iso_text_add(text, "\n    PE %d waits in %s %s", pe,
                 details->routine ? iso_routine_name(details->routine) : "exit", details->text);
    if (details->lock_width && details->lock.region < ISO_REGION_COUNT &&
        (details->lock.region < ISO_REGION_GLOBALS || iso_runs_my_program(pe))) {
        int holder = iso_lock_holder(details->lock, details->lock_width);
        if (holder >= 0)
            iso_text_add(text, ", held by PE %d", holder);
    }
    /* Only a place in the executable is the same here. */
    const char *caller = iso_facts->regions[ISO_REGION_GLOBALS].base + details->caller;
    if (call_sites && iso_runs_my_program(pe) && iso_image_is_constant(caller, 1)) {
        iso_text_add(text, "\n        called from ");
        iso_text_add_call_site(text, caller);
    }
}

void iso_stall_describe(struct iso_text *text, bool call_sites)
{
    int waiting = 0;
    for (int pe = 0; pe < iso_facts->n_pes; pe++) {
        struct iso_wait_report report = iso_wait_report_of(pe);
        if (!report.departed && (report.stuck || report.world_call) && ++waiting <= MAX_DESCRIBED)
            describe_wait(text, pe, &report.details, call_sites);
    }
    if (waiting > MAX_DESCRIBED)
        iso_text_add(text, "\n    and %d more PEs", waiting - MAX_DESCRIBED);
}
