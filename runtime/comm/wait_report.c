#include "runtime/comm/wait_report.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/os.h"
#include "base/parked.h"
#include "base/routine.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/lock.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/threads.h"
#include "runtime/comm/wait.h"
#include "runtime/comm/words.h"

#define COUNT_PARKED_EVERY ISO_SECOND
#define POLLS_PER_YIELD 1024
#define READINGS_OF_A_POLL 3

/* A thread that has not reported for this long was stopped, or in a signal handler. */
#define LONGEST_GAP (2 * ISO_SECOND)

unsigned iso_polls_per_stop = POLLS_PER_YIELD;

static struct iso_place report_place;
static int blocked_threads;
static void (*offer_to_leave)(uint64_t world_call);
static ISO_THREAD_LOCAL int reports_here; /* a handler may wait inside a wait */

static struct {
    bool is_taken;
    uint64_t number;
    struct iso_wait_details details;
} sample;

/* For this thread's reported wait. Not in struct iso_wait, which every short wait must clear. */
static ISO_THREAD_LOCAL struct parked {
    uint64_t counted_at; /* in time waited */
    uint64_t digest;
    int count;
    uint64_t hung_since; /* by the clock, as is the next */
    uint64_t updated_at;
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
                            uint64_t waited, bool may_end, bool has_worked)
{
    struct iso_wait_report *report = own_report();
    iso_words_store(&report->details, details, sizeof *details);
    bool others_may_call = iso_threads_level() == SHMEM_THREAD_MULTIPLE;
    /* Any thread can store to a flag, but a lock is cleared only by a call. */
    bool is_alone = (details->lock_width && !others_may_call) || all_threads_are_blocked(waited);
    bool is_idle = !has_worked && !details->has_deadline;
    bool stuck = (is_alone || !others_may_call) && is_idle && !may_end;
    uint64_t now = iso_now();
    if (!is_alone || !is_idle || now - parked.updated_at > LONGEST_GAP)
        parked.hung_since = now;
    parked.updated_at = now;
    __atomic_store_n(&report->hung_for, now - parked.hung_since, __ATOMIC_RELAXED);
    __atomic_store_n(&report->updated_at, now, __ATOMIC_RELAXED);
    __atomic_store_n(&report->blocked_threads, __atomic_load_n(&blocked_threads, __ATOMIC_RELAXED),
                     __ATOMIC_RELAXED);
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
    if (__atomic_load_n(&iso_polls_per_stop, __ATOMIC_RELAXED) > 0) {
        __atomic_store_n(&sample.is_taken, false, __ATOMIC_RELAXED);
        __atomic_fetch_add(&sample.number, 1, __ATOMIC_RELAXED);
    }
    __atomic_store_n(&iso_polls_per_stop, 0, __ATOMIC_RELEASE);
}

void iso_wait_report_sample(const struct iso_wait_details *details)
{
    if (__atomic_load_n(&sample.is_taken, __ATOMIC_RELAXED))
        return;
    iso_words_store(&sample.details, details, sizeof *details);
    __atomic_store_n(&sample.is_taken, true, __ATOMIC_RELEASE);
}

void iso_wait_report_note_reading(const void *word, int pe, size_t width, uint64_t value)
{
    /* A few, for a loop over several flags. */
    static ISO_THREAD_LOCAL struct reading {
        uint64_t key;
        unsigned count;
    } readings[8];
    uint64_t place = iso_mix((uintptr_t)word + ((uint64_t)pe << 44));
    uint64_t key = place + iso_mix(value) + __atomic_load_n(&sample.number, __ATOMIC_RELAXED);
    struct reading *reading = &readings[place % ISO_COUNT(readings)];
    *reading = (struct reading){key, reading->key == key ? reading->count + 1 : 1};
    if (reading->count != READINGS_OF_A_POLL)
        return;
    struct iso_wait_details details = iso_wait_details_of(NULL);
    details.object = word;
    snprintf(details.text, sizeof details.text,
             "for a change in PE %d's variable at %p; it is %" PRId64, pe, word,
             width == 4 ? (int32_t)value : (int64_t)value);
    iso_wait_report_sample(&details);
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

uint64_t iso_wait_report_hung_for(int pe)
{
    struct iso_wait_report report = iso_wait_report_of(pe);
    return report.stuck && iso_now() < report.updated_at + LONGEST_GAP ? report.hung_for : 0;
}

void iso_wait_report_describe(struct iso_text *text, int pe, struct iso_wait_details *details)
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
    struct iso_callers callers = iso_callers_import(&details->callers);
    if (iso_runs_my_program(pe))
        iso_text_add_called_from(text, &callers, 8);
}
