#include "runtime/comm/wait.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>

#include "base/os.h"
#include "base/routine.h"
#include "runtime/comm/network.h"
#include "runtime/comm/remote.h"
#include "transport/net.h"

#define REPORT_EVERY (100 * ISO_MS)

/* A younger wait is no time for background work, which would often outlast it. */
#define MAY_END_SOON (250 * ISO_MS)

/* A thread that stays inside a lane this long was stopped there by a signal. */
#define LONGEST_IN_LANE (20 * ISO_MS)

struct iso_wait_details iso_wait_details_of(const struct iso_wait *wait)
{
    struct iso_callers callers;
    iso_callers_take(iso_caller, &callers);
    struct iso_wait_details details = {.routine = iso_routine,
                                       .callers = iso_callers_export(&callers)};
    if (wait)
        wait->describe(wait->subject, &details);
    return details;
}

ISO_THREAD_LOCAL bool (*iso_wait_callback)(void);
bool iso_has_synchronised;

static void end_cancelled(void *wait)
{
    iso_wait_end(wait);
}

static void admit_cancellation(struct iso_wait *wait)
{
    pthread_cleanup_push(end_cancelled, wait);
    pthread_testcancel();
    pthread_cleanup_pop(false);
}

static void report(struct iso_wait *wait)
{
    if (wait->is_cancellable)
        admit_cancellation(wait);
    if (!wait->reported_at)
        iso_wait_report_begin();
    wait->reported_at = wait->backoff.waited;
    if (!wait->is_for_transport) /* which still points into the stack, and the caller's buffers */
        iso_wait_report_offer_to_leave(wait->world_call);
    struct iso_wait_details details = iso_wait_details_of(wait);

    /* The monitor's own gets are in flight now and then, so it takes two reports in a row. */
    bool was_in_flight = wait->in_flight;
    wait->in_flight = iso_facts->networked && iso_net_is_moving(iso_network);
    iso_wait_report_update(&details, wait->world_call, wait->backoff.waited,
                           (was_in_flight && wait->in_flight) || wait->is_for_transport,
                           wait->callback_worked);
    wait->callback_worked = false;
}

bool iso_wait_drive(struct iso_wait *wait)
{
    uint64_t before = wait->polled ? wait->events : iso_net_events(iso_network);
    if (!wait->flushed && !wait->keeps_batches) {
        wait->flushed = true;
        iso_net_flush(iso_network, false);
    }
    if (!wait->backoff.sleeping) /* a sleeper leaves the network to the progress thread */
        iso_net_poll(iso_network, true);
    wait->polled = true;
    wait->events = iso_net_events(iso_network);
    return wait->events != before;
}

static bool run_callback(struct iso_backoff *backoff)
{
    iso_backoff_pause(backoff);
    bool found_work = iso_wait_callback();
    if (found_work)
        iso_backoff_resume(backoff);
    return found_work;
}

void iso_wait_slowly(struct iso_wait *wait)
{
    if (!wait->is_for_transport && iso_forall_may_switch()) {
        wait->polled = wait->took_turns = true;
        if (iso_wait_callback && iso_wait_callback())
            iso_forall_end_turns();
        iso_forall_take_turns(wait);
        return;
    }
    if (wait->backoff.waited < MAY_END_SOON)
        iso_wait_note_synchronisation(wait);
    if (wait->backoff.waited - wait->reported_at >= REPORT_EVERY && wait->describe)
        report(wait);
    bool happened = iso_facts->networked && iso_wait_drive(wait) && !wait->polls_remotely;
    if (iso_wait_callback && !wait->is_for_transport && run_callback(&wait->backoff))
        happened = wait->callback_worked = true;
    if (happened)
        iso_backoff_reset(&wait->backoff);
    else
        iso_backoff_step(&wait->backoff);
}

void iso_wait_end_slowly(const struct iso_wait *wait)
{
    if (wait->took_turns) {
        iso_forall_end_turns();
        return;
    }
    iso_backoff_end(&wait->backoff);
    if (wait->polled)
        iso_net_end_wait(iso_network);
    if (wait->reported_at)
        iso_wait_report_end(wait->world_call);
}

void iso_wait_describe_ticket(const void *subject, struct iso_wait_details *details)
{
    static const char *const phrases[] = {
        [ISO_TICKET_ROOM] = "for room to send to",
        [ISO_TICKET_SOURCE] = "for the network to take its data for",
        [ISO_TICKET_ANSWER] = "for an answer from",
        [ISO_TICKET_COMPLETION] = "for its operations to complete at the node of",
    };
    const struct iso_ticket *ticket = subject;
    snprintf(details->text, sizeof details->text, "%s PE %d", phrases[ticket->kind], ticket->pe);
}

void iso_wait_issue(struct iso_lane *lane, struct iso_operation *operation)
{
    const struct iso_ticket *ticket = &operation->ticket;
    bool in_task = iso_forall_may_switch();
    if (in_task && operation->kind <= ISO_OPERATION_GET)
        operation->flags |= ISO_NET_MORE | ISO_NET_IN_TASK;
    else if (in_task && iso_lane_holds_batches(lane))
        iso_forall_sleep_until_sent();
    bool is_accepted = iso_lane_issue(lane, operation);
    if (is_accepted && !ticket->counter)
        return;
    /* The library's own threads, which have no caller, must not replace the program's report. */
    struct iso_wait wait = {iso_caller ? iso_wait_describe_ticket : NULL, ticket,
                            .is_for_transport = true};
    for (;; is_accepted = iso_lane_issue(lane, operation)) {
        wait.keeps_batches = ticket->kind <= ISO_TICKET_SOURCE;
        /* Other tasks would find no room either. */
        if (in_task && !wait.keeps_batches && !iso_ticket_is_due(ticket)) {
            iso_wait_end(&wait);
            wait = (struct iso_wait){wait.describe, ticket, .is_for_transport = true};
            iso_forall_sleep(ticket);
        }
        while (!iso_ticket_is_due(ticket))
            iso_wait_step(&wait);
        if (is_accepted)
            break;
    }
    iso_wait_end(&wait);
}

void iso_wait_for_all_lanes(void)
{
    struct iso_wait wait = {.is_for_transport = true};
    for (uint64_t end = iso_now() + LONGEST_IN_LANE;
         !iso_net_ship_all(iso_network) && iso_now() < end;)
        iso_wait_step(&wait);
    while (!iso_net_is_complete(iso_network))
        iso_wait_step(&wait);
    iso_wait_end(&wait);
}

void iso_wait_begin_rounds(void)
{
    iso_net_expect_wait(iso_network);
}

void iso_wait_end_rounds(void)
{
    iso_net_end_wait(iso_network);
}

static void leave_sample(const struct iso_wait *wait)
{
    if (iso_wait_report_is_sampling() && iso_caller) {
        struct iso_wait_details details = iso_wait_details_of(wait);
        iso_wait_report_sample(&details);
    }
}

void iso_wait_poll_for(const struct iso_wait *wait)
{
    static ISO_THREAD_LOCAL unsigned polls;
    if (iso_forall_may_switch()) {
        leave_sample(wait);
        iso_forall_take_turns(NULL);
        return;
    }
    if (iso_facts->networked) {
        iso_net_flush(iso_network, true);
        iso_net_poll(iso_network, false);
    }
    /* Often enough that a loop of tests lets others run, but not each time: it may have work. */
    if (++polls >= iso_min(iso_backoff_policy.spins + 16,
                           __atomic_load_n(&iso_polls_per_stop, __ATOMIC_RELAXED))) {
        polls = 0;
        leave_sample(wait);
        sched_yield();
    }
}
