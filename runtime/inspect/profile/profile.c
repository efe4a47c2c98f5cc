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
#include "runtime/inspect/profile/counts.h"

static struct {
    struct iso_place place;         /* of every PE's counts */
    struct iso_counts *counts;      /* NULL unless it is running */
    struct iso_counts *earlier;     /* as the last finalize left them */
    struct iso_job_summary summary; /* of every init so far */
    uint64_t started;
    bool untimed[ISO_ROUTINE_LIMIT];
    char *path;
    FILE *file;
} profile;

static ISO_THREAD_LOCAL uint64_t call_began; /* 0 if the call is not being measured */

static void add(uint64_t *counter, uint64_t amount)
{
    __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

/* These cost one load when they are not profiled, and programs call them in inner loops. Timing
 * them would put the cost of reading the clock at the top of the profile. */
static bool is_too_quick_to_time(const char *routine)
{
    return strstr(routine, "my_pe") || strstr(routine, "_n_pes") || strstr(routine, "num_pes");
}

/* Counts the time since `call_began`, and moves that mark on. */
static void count_time(void)
{
    uint64_t now = iso_now();
    uint64_t time = now - call_began;
    add(&profile.counts->routines[iso_routine].time, time);
    add(&profile.counts->time_in_library, time);
    if (iso_time_waited)
        add(&profile.counts->time_waiting, iso_min(iso_time_waited, time));
    call_began = now;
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
    profile.counts = (struct iso_counts *)iso_own(profile.place);
    if (profile.earlier)
        *profile.counts = *profile.earlier;
    profile.counts->complete = 0;
    for (unsigned i = 0; i < ISO_ROUTINE_LIMIT; i++)
        profile.untimed[i] = is_too_quick_to_time(iso_routine_name(i));
    profile.started = iso_now();
}

/* shmem_finalize is counted on entry, but uneven work shows in the barrier that follows. No PE
 * knows how long that took until it is over, so PE 0 has to wait for the others' figures. */
static void count_last_barrier(void)
{
    bool finalizing = strcmp(iso_routine_name(iso_routine), "shmem_finalize") == 0;
    if (finalizing && call_began)
        count_time();
    __atomic_store_n(&profile.counts->complete, 1, __ATOMIC_RELEASE);

    struct iso_place flag = iso_place_plus(profile.place, offsetof(struct iso_counts, complete));
    for (int pe = 1; finalizing && iso_facts->pe == 0 && pe < iso_facts->n_pes; pe++)
        for (struct iso_backoff backoff = {0};
             !iso_fetch32(iso_default_context(), pe, flag, ISO_ATOMIC_FETCH, 0, 0);)
            iso_backoff_step(&backoff);
    __atomic_thread_fence(__ATOMIC_ACQUIRE); /* the counts are read after their flags */
}

static void write_profile(const struct iso_event *event)
{
    count_last_barrier();
    if (!profile.file)
        return;
    struct iso_job_summary *summary = &profile.summary;
    summary->elapsed += iso_now() - profile.started;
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

/* The counts are kept for a later init. */
static void close_profile(void)
{
    if (profile.counts && (profile.earlier || (profile.earlier = malloc(sizeof *profile.earlier))))
        *profile.earlier = *profile.counts;
    if (profile.file)
        fclose(profile.file);
    free(profile.path);
    profile.counts = NULL;
    profile.file = NULL;
    profile.path = NULL;
}

static void begin_call(const struct iso_event *event)
{
    call_began = 0;
    iso_time_waited = 0;
    if (iso_events_are_paused())
        return;
    add(&profile.counts->routines[iso_routine].calls, !event->call.is_for_handler);
    if (!profile.untimed[iso_routine])
        call_began = iso_now();
}

static void end_call(const struct iso_event *event)
{
    (void)event;
    if (call_began)
        count_time();
}

static void count_bytes(size_t bytes)
{
    if (call_began && bytes > 0)
        add(&profile.counts->routines[iso_routine].bytes, bytes);
}

static void count_traffic(int pe, size_t bytes)
{
    if (!call_began)
        return;
    count_bytes(bytes);
    add(&profile.counts->traffic[pe / iso_traffic_group_size()], bytes);
    add(&profile.counts->sizes[bytes ? iso_log2(bytes) + 1 : 0], 1);
}

static void count_access(const struct iso_event *event)
{
    count_traffic(event->access.pe, event->access.bytes + event->access.signal.bytes);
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
    .after[ISO_EVENT_ACCESS] = count_access,
    .after[ISO_EVENT_MESSAGE] = count_message,
    .after[ISO_EVENT_COLLECTIVE] = count_collective,
    .after[ISO_EVENT_HEAP] = count_allocation,
    .after[ISO_EVENT_END] = write_profile,
};
