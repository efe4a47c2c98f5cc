#include "runtime/comm/wait_report.h"

#include "base/os.h"
#include "base/parked.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/threads.h"
#include "runtime/comm/words.h"

#define COUNT_PARKED_EVERY ISO_SECOND
#define POLLS_PER_YIELD 1024

unsigned iso_polls_per_stop = POLLS_PER_YIELD;

static struct iso_place report_place;
static int blocked_threads;
static void (*offer_to_leave)(uint64_t world_call);
static ISO_THREAD_LOCAL int reports_here; /* a handler may wait inside a wait */

static struct {
    bool is_taken;
    struct iso_wait_details details;
} sample;

/* For this thread's reported wait. Not in struct iso_wait, which every short wait must clear. */
static ISO_THREAD_LOCAL struct parked {
    uint64_t counted_at; /* in time waited */
    uint64_t digest;
    int count;
} parked;

static struct iso_wait_report *own_report(void)
{
    return (struct iso_wait_report *)iso_own(report_place);
}

void iso_wait_report_open(void (*may_leave)(uint64_t world_call))
{
    offer_to_leave = may_leave;
    report_place = iso_arena_reserve(sizeof(struct iso_wait_report));
}

void iso_wait_report_begin(void)
{
    reports_here++;
    __atomic_fetch_add(&blocked_threads, 1, __ATOMIC_RELAXED);
    parked = (struct parked){0};
}

/* Idle OpenMP workers, or a thread that joins a blocked one, cannot end a wait either. */
static bool all_threads_are_blocked(uint64_t waited)
{
    if (iso_threads_level() < SHMEM_THREAD_MULTIPLE)
        return true;
    int others = iso_threads_count() - __atomic_load_n(&blocked_threads, __ATOMIC_RELAXED);
    if (others > 0 && waited - parked.counted_at >= COUNT_PARKED_EVERY) {
        parked.count = iso_parked_threads(&parked.digest);
        parked.counted_at = waited;
    }
    return others <= parked.count;
}

void iso_wait_report_offer_to_leave(uint64_t world_call)
{
    offer_to_leave(world_call);
}

void iso_wait_report_update(const struct iso_wait_details *details, uint64_t world_call,
                            uint64_t waited, bool may_end)
{
    struct iso_wait_report *report = own_report();
    iso_words_store(&report->details, details, sizeof *details);
    bool stuck = all_threads_are_blocked(waited) && !may_end;
    if (world_call)
        __atomic_store_n(&report->world_call, world_call, __ATOMIC_RELAXED);
    __atomic_store_n(&report->stuck, stuck, __ATOMIC_RELEASE);
    __atomic_fetch_add(&report->heartbeats, 1, __ATOMIC_RELEASE);
}

void iso_wait_report_end(uint64_t world_call)
{
    struct iso_wait_report *report = own_report();
    ISO_ASSERT(__atomic_load_n(&blocked_threads, __ATOMIC_RELAXED) > 0);
    __atomic_fetch_sub(&blocked_threads, 1, __ATOMIC_RELAXED);
    reports_here--;
    __atomic_store_n(&report->stuck, 0, __ATOMIC_RELAXED);
    if (world_call)
        __atomic_store_n(&report->world_call, 0, __ATOMIC_RELAXED);
    __atomic_fetch_add(&report->waits_ended, 1, __ATOMIC_RELEASE);
}

bool iso_wait_report_is_from_here(void)
{
    return reports_here > 0;
}

bool iso_wait_report_is_blocked(struct iso_wait_details *details)
{
    if (__atomic_load_n(&blocked_threads, __ATOMIC_RELAXED) == 0)
        return false;
    iso_words_store(details, &own_report()->details, sizeof *details);
    return true;
}

void iso_wait_report_begin_sampling(void)
{
    if (__atomic_load_n(&iso_polls_per_stop, __ATOMIC_RELAXED) > 0)
        __atomic_store_n(&sample.is_taken, false, __ATOMIC_RELAXED);
    __atomic_store_n(&iso_polls_per_stop, 0, __ATOMIC_RELEASE);
}

void iso_wait_report_sample(const struct iso_wait_details *details)
{
    if (__atomic_load_n(&sample.is_taken, __ATOMIC_RELAXED))
        return;
    iso_words_store(&sample.details, details, sizeof *details);
    __atomic_store_n(&sample.is_taken, true, __ATOMIC_RELEASE);
}

bool iso_wait_report_end_sampling(struct iso_wait_details *details)
{
    __atomic_store_n(&iso_polls_per_stop, POLLS_PER_YIELD, __ATOMIC_RELAXED);
    if (!__atomic_load_n(&sample.is_taken, __ATOMIC_ACQUIRE))
        return false;
    iso_words_store(details, &sample.details, sizeof *details);
    return true;
}

void iso_wait_report_departure(void)
{
    __atomic_store_n(&own_report()->departed, 1, __ATOMIC_RELEASE);
}

struct iso_wait_report iso_wait_report_of(int pe)
{
    struct iso_wait_report report;
    iso_words_get(pe, &report, report_place, sizeof report);
    return report;
}
