#include "runtime/inspect/profile.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/os.h"
#include "runtime/inspect/counts.h"

_Static_assert(ISO_ARENA_PROFILE + sizeof(struct iso_counts) <= ISO_ARENA_TEAMS, "fits");

static struct {
    struct iso_counts *counts; /* NULL unless it is running */
    struct iso_counts *earlier;
    uint64_t started;
    bool paused;
    char *path;
    FILE *file;
} profile;

static ISO_THREAD_LOCAL uint64_t call_began; /* 0 if the call is not being counted */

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
    if (!profile.started)
        profile.started = iso_now();
}

void iso_profile_write(size_t heap_capacity, size_t heap_high_water)
{
    if (!profile.file)
        return;
    struct iso_job_summary summary = {iso_now() - profile.started, heap_capacity, heap_high_water};
    const char *ending = strrchr(profile.path, '.');
    struct stat file;
    int fd = fileno(profile.file);
    iso_status status = ISO_OK;
    if (fstat(fd, &file) != 0 || (S_ISREG(file.st_mode) && ftruncate(fd, 0) != 0))
        status = iso_fail("%m");
    if (status == ISO_OK)
        status = iso_report_write(profile.file, !ending || strcasecmp(ending, ".json"), &summary);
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

static void add(uint64_t *counter, uint64_t amount)
{
    __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

void iso_profile_begin(void)
{
    call_began =
        profile.counts && !__atomic_load_n(&profile.paused, __ATOMIC_RELAXED) ? iso_now() : 0;
    iso_time_waited = 0;
}

void iso_profile_end(void)
{
    if (!call_began)
        return;
    uint64_t time = iso_now() - call_began;
    add(&profile.counts->routines[iso_routine].calls, 1);
    add(&profile.counts->routines[iso_routine].time, time);
    add(&profile.counts->time_in_library, time);
    if (iso_time_waited)
        add(&profile.counts->time_waiting, iso_min(iso_time_waited, time));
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
