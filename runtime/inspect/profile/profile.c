#include "runtime/inspect/profile/profile.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/os.h"
#include "runtime/comm/rma.h"
#include "runtime/inspect/profile/counts.h"

_Static_assert(ISO_ARENA_PROFILE + sizeof(struct iso_counts) <= ISO_ARENA_TEAMS, "fits");

static struct {
    struct iso_counts *counts;      /* NULL unless it is running */
    struct iso_counts *earlier;     /* as the last finalize left them */
    struct iso_job_summary summary; /* of every init so far */
    uint64_t started;
    bool paused;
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
    return strstr(routine, "_my_pe") || strstr(routine, "_n_pes") || strstr(routine, "_num_pes");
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

iso_status iso_profile_prepare(const char *path, int pe)
{
    if (pe != 0)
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

void iso_profile_start(void)
{
    profile.counts = (struct iso_counts *)iso_own(iso_arena(ISO_ARENA_PROFILE));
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

    struct iso_place flag = iso_arena(ISO_ARENA_PROFILE + offsetof(struct iso_counts, complete));
    for (int pe = 1; finalizing && iso_job.pe == 0 && pe < iso_job.n_pes; pe++)
        for (struct iso_backoff backoff = {0}; !iso_fetch32(pe, flag, ISO_ATOMIC_FETCH, 0, 0);)
            iso_backoff_step(&backoff);
    __atomic_thread_fence(__ATOMIC_ACQUIRE); /* the counts are read after their flags */
}

void iso_profile_write(size_t heap_capacity, size_t heap_high_water)
{
    if (profile.counts)
        count_last_barrier();
    if (!profile.file)
        return;
    struct iso_job_summary *summary = &profile.summary;
    summary->elapsed += iso_now() - profile.started;
    summary->heap_capacity = iso_max(summary->heap_capacity, heap_capacity);
    summary->heap_high_water = iso_max(summary->heap_high_water, heap_high_water);

    const char *ending = strrchr(profile.path, '.');
    struct stat file;
    int fd = fileno(profile.file);
    iso_status status = ISO_OK;
    if (fstat(fd, &file) != 0 || (S_ISREG(file.st_mode) && ftruncate(fd, 0) != 0))
        status = iso_fail("%m");
    if (status == ISO_OK)
        status =
            iso_report_write(profile.file, !ending || strcasecmp(ending, ".json") != 0, summary);
    if (status == ISO_OK && (fflush(profile.file) != 0 || ferror(profile.file)))
        status = iso_fail("%m");
    if (status != ISO_OK)
        iso_say("warning: cannot write the profile %s: %s", profile.path, iso_failure());
}

void iso_profile_stop(void)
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

void iso_profile_pause(bool paused)
{
    __atomic_store_n(&profile.paused, paused, __ATOMIC_RELAXED);
}

void iso_profile_begin(void)
{
    call_began = 0;
    iso_time_waited = 0;
    if (!profile.counts || __atomic_load_n(&profile.paused, __ATOMIC_RELAXED))
        return;
    add(&profile.counts->routines[iso_routine].calls, 1);
    if (!profile.untimed[iso_routine])
        call_began = iso_now();
}

void iso_profile_end(void)
{
    if (call_began)
        count_time();
}

void iso_profile_bytes(size_t bytes)
{
    if (call_began && bytes > 0)
        add(&profile.counts->routines[iso_routine].bytes, bytes);
}

void iso_profile_traffic(int pe, size_t bytes)
{
    if (!call_began)
        return;
    iso_profile_bytes(bytes);
    add(&profile.counts->traffic[pe / iso_traffic_group_size()], bytes);
    add(&profile.counts->sizes[bytes ? iso_log2(bytes) + 1 : 0], 1);
}
