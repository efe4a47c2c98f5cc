#include "runtime/inspect/profile/profile.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/os.h"
#include "base/settings.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/rma.h"
#include "runtime/events/events.h"
#include "runtime/inspect/profile/tally.h"

/* Every call is counted, and every wait is timed. But reading the clock costs more than a small
 * operation, so at a site that has made many quick calls, one stands for about STRIDE. */
#define ALL_TIMED_AT_FIRST 64
#define QUICK ISO_US
#define STRIDE 128
#define MOST_REPRESENTED (50 * ISO_US) /* of a timed call; the rest was an accident */
#define ALWAYS_TIMED_BYTES (4 * ISO_KIB)

#define HANDOVER_TIME (2 * ISO_SECOND) /* for a PE that may have been stopped */

static struct {
    struct iso_place place;         /* of every PE's counts */
    struct iso_counters network;    /* over all inits */
    struct iso_job_summary summary; /* of every init so far */
    uint64_t started;
    uint64_t clock_cost;
    int group_size;
    bool untimed[ISO_ROUTINE_LIMIT];
    bool has_handed_over;
    bool has_written;
    char *path;
    FILE *file;
} profile;

static ISO_THREAD_LOCAL struct {
    struct iso_tally *tally;
    struct iso_tally_site *site; /* of the latest call */
    bool is_counted;
    bool is_on_timeline;
    enum iso_reach reach;
    uint64_t began;  /* 0 if it is not timed */
    uint32_t weight; /* the calls that it stands for; 0 if it is not the sample */
} call;

/* These cost one load when they are not profiled, and programs call them in inner loops. Timing
 * them would put the cost of reading the clock at the top of the profile. */
static bool is_too_quick_to_time(const char *routine)
{
    return strstr(routine, "my_pe") || strstr(routine, "_n_pes") || strstr(routine, "num_pes");
}

static void count_time(struct iso_tally_site *site, struct iso_call_counts *counts)
{
    uint64_t length = iso_now() - call.began;
    uint64_t waited = iso_min(iso_time_waited, length);
    uint64_t work = iso_max(length - waited, profile.clock_cost + 1) - profile.clock_cost;
    counts->time += waited + work;
    site->counts.waiting += waited;
    if (call.weight > 1 && !call.is_on_timeline)
        counts->time += iso_min(work, MOST_REPRESENTED) * (call.weight - 1);
    if (call.weight > 0) {
        bool samples = work < QUICK && iso_site_total(&site->counts).calls >= ALL_TIMED_AT_FIRST;
        /* Irregular, so as not to fall in step with a loop. */
        site->countdown = site->stride = samples ? STRIDE / 2 + iso_mix(call.began) % STRIDE : 1;
    }
    if (call.is_on_timeline)
        iso_tally_add_interval(
            call.tally,
            (struct iso_interval){site->counts.caller, site->counts.routine, 0,
                                  profile.summary.elapsed + call.began - profile.started, length});
}

/* It may have waited already. */
static void time_this_call(void)
{
    if (call.is_counted && !call.began)
        call.began = iso_now() - iso_time_waited;
    call.weight = call.weight > 0;
}

static void put_wait_on_timeline(const struct iso_event *event)
{
    (void)event;
    if (iso_time_waited > 0) {
        time_this_call();
        call.is_on_timeline = true;
    }
}

static void end_call(const struct iso_event *event)
{
    if (!call.is_counted)
        return;
    if (ISO_UNLIKELY(event->kind == ISO_EVENT_CALL && event->call.is_pause))
        put_wait_on_timeline(event);
    call.is_counted = false;
    struct iso_call_counts *counts = &call.site->counts.by_reach[call.reach];
    if (ISO_UNLIKELY(call.began)) {
        count_time(call.site, counts);
    } else if (ISO_UNLIKELY(iso_time_waited)) {
        counts->time += iso_time_waited;
        call.site->counts.waiting += iso_time_waited;
    }
}

static bool is_wanted(void)
{
    return iso_settings[ISO_SET_PROFILE].number;
}

/* PE 0 opens the file now, so that a bad path is known at the start. */
static iso_status open_profile(struct iso_listener_needs *needs)
{
    const char *path = iso_settings[ISO_SET_PROFILE].text;
    needs->timed_waits = true;
    profile.has_handed_over = profile.has_written = false;
    profile.place = iso_arena_reserve(sizeof(struct iso_counts));
    if (iso_facts->pe != 0)
        return ISO_OK;
    /* Appending leaves an older profile whole until there is a new one. */
    profile.path = strdup(path);
    profile.file = profile.path ? fopen(path, "ae") : NULL;
    if (!profile.file)
        return iso_fail("ISOHEAP_PROFILE=%s cannot be written: %m; name a file in a folder that "
                        "you can write to",
                        path);
    return ISO_OK;
}

static void start(void)
{
    for (unsigned i = 0; i < ISO_ROUTINE_LIMIT; i++)
        profile.untimed[i] = is_too_quick_to_time(iso_routine_name(i));
    profile.group_size = iso_traffic_group_size();
    profile.clock_cost = ISO_US;
    for (int i = 0; i < 16; i++) {
        profile.started = iso_now();
        profile.clock_cost = iso_min(profile.clock_cost, iso_now() - profile.started);
    }
}

static void await_counts(bool is_patient)
{
    struct iso_place flag = iso_place_plus(profile.place, offsetof(struct iso_counts, complete));
    uint64_t deadline = is_patient ? ISO_FOREVER : iso_now() + HANDOVER_TIME;
    for (int pe = 1; pe < iso_facts->n_pes; pe++)
        for (struct iso_backoff backoff = {0};
             !iso_fetch32(iso_default_context(), pe, flag, ISO_ATOMIC_FETCH, 0, 0) &&
             iso_now() < deadline;)
            iso_backoff_step(&backoff);
    __atomic_thread_fence(__ATOMIC_ACQUIRE); /* the counts are read after their flags */
}

/* Once in each job, though SIGTERM may come as it ends. */
static void hand_over(const struct iso_event *event)
{
    (void)event;
    struct iso_counts *counts = (struct iso_counts *)iso_own(profile.place);
    if (__atomic_exchange_n(&profile.has_handed_over, true, __ATOMIC_ACQ_REL))
        return;
    iso_tallies_sum(counts);
    struct iso_counters network = iso_comm_counters();
    iso_counters_add(&profile.network, &network);
    counts->network = profile.network;
    __atomic_store_n(&counts->complete, 1, __ATOMIC_RELEASE);
}

static void write_profile(const struct iso_event *event)
{
    struct iso_job_summary *summary = &profile.summary;
    if (__atomic_exchange_n(&profile.has_written, true, __ATOMIC_ACQ_REL))
        return;
    summary->elapsed += iso_now() - profile.started;
    if (!profile.file)
        return;
    bool is_hurried = event->kind == ISO_EVENT_TERMINATION;
    summary->deadline = is_hurried ? event->end.deadline : ISO_FOREVER;
    summary->reaches_other_nodes = !is_hurried || event->end.reaches_other_nodes;
    summary->heap_capacity = iso_max(summary->heap_capacity, event->end.heap_capacity);
    summary->heap_high_water = iso_max(summary->heap_high_water, event->end.heap_high_water);

    const char *ending = strrchr(profile.path, '.');
    struct stat file;
    int fd = fileno(profile.file);
    iso_status status = ISO_OK;
    if (fstat(fd, &file) != 0 || (S_ISREG(file.st_mode) && ftruncate(fd, 0) != 0))
        status = iso_fail("%m");
    if (status == ISO_OK)
        status = iso_report_write(profile.file, profile.place,
                                  !ending || strcasecmp(ending, ".json") != 0, summary);
    if (status == ISO_OK && (fflush(profile.file) != 0 || ferror(profile.file)))
        status = iso_fail("%m");
    if (status != ISO_OK)
        iso_say("warning: cannot write the profile %s: %s", profile.path, iso_failure());
}

/* shmem_finalize is counted with its barrier, in which uneven work shows. */
static void end_profile(const struct iso_event *event)
{
    end_call(event);
    hand_over(event);
    if (profile.file)
        await_counts(event->end.cause != ISO_END_EXIT);
    write_profile(event);
}

static void close_profile(void)
{
    if (profile.file)
        fclose(profile.file);
    free(profile.path);
    profile.file = NULL;
    profile.path = NULL;
}

static void begin_call(const struct iso_event *event)
{
    struct iso_tally_site *site = call.site;
    if (ISO_UNLIKELY(iso_events_are_paused()))
        return;
    if (ISO_UNLIKELY(!site || site->counts.caller != (uintptr_t)iso_caller ||
                     site->counts.routine != iso_routine)) {
        if (!call.tally)
            call.tally = iso_tally_take();
        site = call.site = iso_tally_site(call.tally, iso_caller, iso_routine);
    }
    iso_time_waited = 0;
    call.is_counted = true;
    call.is_on_timeline = false;
    call.reach = ISO_REACH_NEITHER;
    call.began = call.weight = 0;
    site->counts.by_reach[ISO_REACH_NEITHER].calls += !event->call.is_pause;
    if (ISO_UNLIKELY(--site->countdown == 0) && !profile.untimed[iso_routine]) {
        site->countdown = 1; /* in case the call is cut short */
        call.weight = site->stride;
        call.began = iso_now();
    }
}

/* The call to shmem_finalize has been counted already, and goes on. */
static void begin_end(const struct iso_event *event)
{
    if (event->end.cause == ISO_END_FINALIZE)
        begin_call(&(struct iso_event){ISO_EVENT_CALL, .call.is_pause = true});
}

static void put_on_timeline(enum iso_habit habit)
{
    time_this_call();
    call.is_on_timeline = true;
    if (call.is_counted)
        call.site->counts.habit = habit;
}

static void begin_collective(const struct iso_event *event)
{
    (void)event;
    put_on_timeline(ISO_HABIT_COLLECTIVE);
}

static void begin_wait(const struct iso_event *event)
{
    if (event->wait.blocks)
        put_on_timeline(ISO_HABIT_OTHER);
}

static void begin_lock(const struct iso_event *event)
{
    if (event->lock.action == ISO_LOCK_SET)
        put_on_timeline(ISO_HABIT_LOCK);
}

static void begin_order(const struct iso_event *event)
{
    if (event->order.kind != ISO_ORDER_FENCE && iso_facts->networked)
        put_on_timeline(ISO_HABIT_QUIET);
}

static void count_bytes(size_t bytes)
{
    if (call.is_counted)
        call.site->counts.by_reach[call.reach].bytes += bytes;
}

static inline void count_traffic(int pe, size_t bytes)
{
    if (!call.is_counted)
        return;
    struct iso_call_counts *by_reach = call.site->counts.by_reach;
    bool is_remote =
        iso_facts->networked && iso_facts->pes[pe].host != iso_facts->pes[iso_facts->pe].host;
    call.reach = is_remote ? ISO_REACH_REMOTE : ISO_REACH_NODE;
    by_reach[ISO_REACH_NEITHER].calls--;
    by_reach[call.reach].calls++;
    by_reach[call.reach].bytes += bytes;
    call.tally->traffic[ISO_LIKELY(profile.group_size == 1) ? pe : pe / profile.group_size] +=
        bytes;
    call.tally->sizes[bytes ? iso_log2(bytes) + 1 : 0]++;
    if (ISO_UNLIKELY(bytes >= ALWAYS_TIMED_BYTES))
        time_this_call();
}

static void count_access(const struct iso_event *event)
{
    const struct iso_access_event *access = &event->access;
    count_traffic(access->pe, access->bytes + access->signal.bytes);
    if ((access->kind == ISO_ACCESS_GET || access->fetched) && !access->nonblocking &&
        call.is_counted)
        call.site->counts.habit = ISO_HABIT_ROUND_TRIP;
}

static void count_message(const struct iso_event *event)
{
    if (event->message.action == ISO_MESSAGE_SEND)
        count_traffic(event->message.pe, event->message.data.bytes);
}

static void count_collective(const struct iso_event *event)
{
    count_bytes(event->collective.bytes);
}

static void count_allocation(const struct iso_event *event)
{
    if (event->heap.block && !event->heap.old)
        count_bytes(event->heap.size);
}

const struct iso_listener iso_profiler = {
    .is_wanted = is_wanted,
    .open = open_profile,
    .start = start,
    .close = close_profile,
    .before[ISO_EVENT_CALL] = begin_call,
    .after[ISO_EVENT_CALL] = end_call,
    .before[ISO_EVENT_ACCESS] = count_access,
    .before[ISO_EVENT_MESSAGE] = count_message,
    .before[ISO_EVENT_ORDER] = begin_order,
    .before[ISO_EVENT_WAIT] = begin_wait,
    .before[ISO_EVENT_LOCK] = begin_lock,
    .before[ISO_EVENT_COLLECTIVE] = begin_collective,
    .before[ISO_EVENT_HEAP] = begin_collective,
    .before[ISO_EVENT_TEAM] = begin_collective,
    .after[ISO_EVENT_ACCESS] = put_wait_on_timeline,
    .after[ISO_EVENT_REQUEST] = put_wait_on_timeline,
    .after[ISO_EVENT_COLLECTIVE] = count_collective,
    .after[ISO_EVENT_HEAP] = count_allocation,
    .before[ISO_EVENT_END] = begin_end,
    .after[ISO_EVENT_END] = end_profile,
    .before[ISO_EVENT_TERMINATION] = hand_over,
    .after[ISO_EVENT_TERMINATION] = write_profile,
};
