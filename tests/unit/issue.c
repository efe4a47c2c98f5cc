/* Takes the place of the runtime's wait loop, which serves one PE a process and sleeps in real
 * time.
 */
#include <sched.h>

#include "runtime/comm/remote.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name */
__typeof__(iso_wait_issue) __wrap_iso_wait_issue;

void __wrap_iso_wait_issue(struct iso_lane *lane, struct iso_operation *operation)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
{
    struct iso_engine *engine = lane->lanes->engine;
    for (bool is_accepted = false; !is_accepted;) {
        is_accepted = iso_lane_issue(lane, operation);
        if (operation->ticket.counter && operation->ticket.kind > ISO_TICKET_SOURCE)
            iso_pacing_flush(lane->lanes->pacing, false);
        while (!iso_ticket_is_due(&operation->ticket)) {
            iso_engine_poll(engine, false);
            if (engine->thread_runs)
                sched_yield();
        }
    }
}
