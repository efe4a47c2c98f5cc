#include "runtime/comm/wait.h"

#include <sched.h>

#include "base/os.h"
#include "base/routine.h"
#include "runtime/comm/network.h"
#include "transport/net.h"

#define REPORT_EVERY (100 * ISO_MS)

static struct iso_wait_details details_of(const struct iso_wait *wait)
{
    struct iso_wait_details details = {
        .routine = iso_routine,
        .caller = (uintptr_t)iso_caller - (uintptr_t)iso_facts->regions[ISO_REGION_GLOBALS].base,
    };
    wait->describe(wait->subject, &details);
    return details;
}

ISO_THREAD_LOCAL bool (*iso_wait_chore)(void);

static void report(struct iso_wait *wait)
{
    if (!wait->reported_at)
        iso_wait_report_begin();
    wait->reported_at = wait->backoff.waited;
    struct iso_wait_details details = details_of(wait);

    /* The monitor's own gets are in flight now and then, so it takes two reports in a row. */
    bool was_in_flight = wait->in_flight;
    wait->in_flight = iso_facts->networked && iso_net_is_moving(iso_network);
    iso_wait_report_update(&details, wait->world_call, wait->backoff.waited,
                           (was_in_flight && wait->in_flight) || wait->did_chore);
    wait->did_chore = false;
}

/* Returns whether anything happened. */
static bool drive_network(struct iso_wait *wait)
{
    if (!wait->flushed) {
        wait->flushed = true;
        wait->activity = iso_net_activity(iso_network);
        iso_net_begin_wait(iso_network);
    }
    if (!wait->backoff.sleeping) /* a sleeper leaves the network to the progress thread */
        iso_net_poll(iso_network);
    uint64_t before = wait->activity;
    wait->activity = iso_net_activity(iso_network);
    return wait->activity != before;
}

static bool do_chore(struct iso_backoff *backoff)
{
    iso_backoff_pause(backoff);
    bool found_work = iso_wait_chore();
    if (found_work)
        iso_backoff_resume(backoff);
    return found_work;
}

void iso_wait_slowly(struct iso_wait *wait)
{
    if (wait->backoff.waited - wait->reported_at >= REPORT_EVERY)
        report(wait);
    bool happened = iso_facts->networked && drive_network(wait) && !wait->polls_remotely;
    if (iso_wait_chore && do_chore(&wait->backoff))
        happened = wait->did_chore = true;
    if (happened)
        iso_backoff_reset(&wait->backoff);
    else
        iso_backoff_step(&wait->backoff);
}

void iso_wait_end_slowly(const struct iso_wait *wait)
{
    iso_backoff_end(&wait->backoff);
    if (wait->flushed)
        iso_net_end_wait(iso_network);
    if (wait->reported_at)
        iso_wait_report_end(wait->world_call);
}

void iso_wait_begin_rounds(void)
{
    iso_net_expect_wait(iso_network);
}

void iso_wait_end_rounds(void)
{
    iso_net_end_wait(iso_network);
}

static ISO_COLD void stop_polling(const struct iso_wait *wait)
{
    if (wait && __atomic_load_n(&iso_polls_per_stop, __ATOMIC_RELAXED) == 0) {
        struct iso_wait_details details = details_of(wait);
        iso_wait_report_sample(&details);
    }
    sched_yield();
}

void iso_wait_poll_for(const struct iso_wait *wait)
{
    static ISO_THREAD_LOCAL unsigned polls;
    if (iso_facts->networked)
        iso_net_test(iso_network);
    /* Often enough that a loop of tests lets others run, but not each time: it may have work. */
    if (++polls >= iso_min(iso_backoff_policy.spins + 16,
                           __atomic_load_n(&iso_polls_per_stop, __ATOMIC_RELAXED))) {
        polls = 0;
        stop_polling(wait);
    }
}
