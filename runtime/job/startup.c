#include "runtime/job/startup.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/os.h"
#include "base/size.h"
#include "heap/globals.h"
#include "runtime/boot/boot.h"
#include "runtime/coll/kernels.h"
#include "runtime/coll/split.h"
#include "runtime/exit/ending.h"
#include "runtime/inspect/check/check.h"
#include "runtime/inspect/profile/profile.h"
#include "runtime/job/fast_table.h"
#include "runtime/job/greeting.h"
#include "runtime/job/memory.h"
#include "runtime/job/network.h"
#include "runtime/topo/topo.h"
#include "transport/net.h"

static struct {
    cpu_set_t own;
    cpu_set_t busy; /* with any PE of this host */
} cpus;

static uint64_t setting(enum iso_setting which)
{
    return iso_settings[which].number;
}

static void publish_cpus(void)
{
    if (sched_getaffinity(0, sizeof cpus.own, &cpus.own) != 0) /* more than a set can hold */
        memset(&cpus.own, 0xff, sizeof cpus.own);
    iso_boot_publish("cpus", &cpus.own, sizeof cpus.own);
}

static void find_busy_cpus(void)
{
    cpus.busy = cpus.own;
    for (int i = 0; i < iso_boot.group.local_size; i++) {
        if (i == iso_boot.group.local_rank)
            continue;
        size_t bytes;
        cpu_set_t *theirs = iso_boot_look_up(iso_boot.local_pes[i], "cpus", &bytes);
        if (bytes == sizeof *theirs)
            CPU_OR(&cpus.busy, &cpus.busy, theirs);
        free(theirs);
    }
}

static void place_memory(void *start, size_t bytes)
{
    iso_topo_place_memory(&cpus.own, start, bytes);
}

static void place_thread(void)
{
    iso_topo_place_thread(&cpus.own, &cpus.busy, iso_boot.group.local_rank);
}

static iso_status provide_from_ucx(void *start, size_t bytes)
{
    return iso_net_open() == ISO_OK ? iso_net_allocate(start, bytes) : ISO_FAILED;
}

static iso_status commit_arena(size_t offset, size_t bytes)
{
    return iso_heap_commit_arena(iso_memory_heap(), offset, bytes);
}

static void share_globals(const struct iso_agreement *agreement, const struct iso_image *image)
{
    if (iso_globals_are_shared() || agreement->most_local_pes == 1 ||
        agreement->globals_size == 0 || !setting(ISO_SET_SHARE_GLOBALS) ||
        setting(ISO_SET_SEGMENT) == ISO_SEGMENT_UCX)
        return;
    if (!agreement->can_move_globals) {
        iso_debug("a PE has busy threads, so globals stay private and are reached through UCX");
        return;
    }
    if (iso_globals_share(&iso_boot.group, image, agreement->globals_size) != ISO_OK) {
        iso_debug("globals are reached through UCX: %s", iso_failure());
        return;
    }
    for (int i = 0; i < image->span_count; i++)
        place_memory(image->spans[i].pages.base, image->spans[i].pages.size);
}

static iso_status open_heap(const struct iso_agreement *agreement)
{
    enum iso_segment_kind kind = (enum iso_segment_kind)setting(ISO_SET_SEGMENT);
    struct iso_heap_config config = {
        .capacity = agreement->capacity,
        .page_size = agreement->page_size,
        .kind = kind,
        .arena_size = iso_teams_arena_size(agreement->hosts, ISO_TEAM_LIMIT),
        .unshared_arena_size = iso_teams_arena_size(iso_job.n_pes, ISO_TEAM_LIMIT),
        .arena_needed = iso_teams_arena_size(agreement->hosts, ISO_PREDEFINED_TEAMS),
        .placement = {.attempts = (unsigned)setting(ISO_SET_PLACEMENT_ATTEMPTS),
                      .draws = (unsigned)setting(ISO_SET_PLACEMENT_DRAWS),
                      .seeded = iso_settings[ISO_SET_SEED].variable != NULL,
                      .seed = setting(ISO_SET_SEED)},
        .provide = provide_from_ucx,
        .opened = place_memory,
    };
    if (iso_memory_open(&iso_boot.group, &config, iso_job.checking || agreement->memory_tool) !=
        ISO_OK)
        return ISO_FAILED;
    if (!iso_memory_heap()->window.common && iso_job.pe == 0 && iso_job.n_pes > 1)
        iso_say("warning: no address was free on all PEs within ISOHEAP_PLACEMENT_ATTEMPTS=%u, so "
                "each has its heap at its own; only programs that pass pointers between PEs will "
                "notice",
                config.placement.attempts);
    return ISO_OK;
}

static void map_regions(const struct iso_image *image)
{
    const struct iso_heap *heap = iso_memory_heap();
    iso_job.regions[ISO_REGION_ARENA] =
        (struct iso_region){heap->base + heap->arena_offset, heap->stride - heap->arena_offset};
    iso_job.shifts[ISO_REGION_ARENA] = heap->arena_offset;
    for (int i = 0; i < image->span_count; i++) {
        iso_job.regions[ISO_REGION_GLOBALS + i] = image->spans[i].bytes;
        if (iso_globals_are_shared())
            iso_job.shifts[ISO_REGION_GLOBALS + i] =
                (size_t)(iso_globals_of(0, i) - iso_globals_of(0, 0));
    }
    iso_job.regions[ISO_REGION_RELOCATED] = image->relocated;
    if (iso_globals_are_shared())
        iso_job.shifts[ISO_REGION_RELOCATED] =
            (size_t)(iso_globals_relocated_of(0) - iso_globals_of(0, 0));
    for (int i = 0; iso_job.shares_heap && i < iso_boot.group.local_size; i++) {
        int pe = iso_boot.local_pes[i];
        iso_job.peers[pe].heap = (char *)heap->window.start + (size_t)i * heap->stride;
        if (iso_globals_are_shared() && iso_runs_my_program(pe))
            iso_job.peers[pe].globals = iso_globals_of(i, 0);
    }
    iso_job.peers[iso_job.pe] = (struct isoheap_peer){heap->base, image->spans[0].bytes.base};
    iso_memory_publish();
}

/* Everything between the heap and the last vote. */
static iso_status assemble(const struct iso_agreement *agreement, const struct iso_image *image)
{
    iso_job.shares_heap = iso_memory_heap()->segment.kind != ISO_SEGMENT_UCX;
    iso_job.two_ways =
        iso_job.shares_heap && agreement->most_local_pes > 1 && !iso_globals_are_shared();
    iso_job.threads_requested = agreement->threads_requested;
    iso_job.commit_arena = commit_arena;
    iso_job.one_program = true;
    for (int pe = 1; pe < iso_job.n_pes; pe++)
        iso_job.one_program &= iso_job.facts[pe].program == iso_job.facts[0].program;
    map_regions(image);

    int nodes = iso_job.shares_heap ? agreement->hosts : iso_job.n_pes;
    bool networked = nodes > 1 || iso_job.two_ways;
    find_busy_cpus();
    iso_backoff_configure(iso_boot.group.local_size > CPU_COUNT(&cpus.busy), nodes > 1,
                          setting(ISO_SET_PROFILE));
    iso_kernels_choose();
    iso_status status = iso_teams_open(nodes) == ISO_OK ? iso_contexts_open() : ISO_FAILED;
    if (networked && status == ISO_OK)
        status = iso_network_start(agreement->token, place_thread);
    if (networked)
        status = iso_network_compare_versions(status);
    if (status != ISO_OK)
        return ISO_FAILED;
    iso_job.networked = networked;
    if (iso_net_pins_pages())
        iso_memory_pin();
    if (setting(ISO_SET_PROFILE))
        iso_profile_start();
    return ISO_OK;
}

static void take_apart(void)
{
    iso_fast_table_empty();
    iso_profile_stop();
    iso_check_close();
    iso_net_close(false);
    iso_topo_unload();
    iso_active_sets_forget();
    iso_contexts_close();
    iso_teams_close();
    iso_memory_close();
    free(iso_job.peers);
    free(iso_job.facts);
    iso_job = (struct iso_job){ISO_GATE_FINISHED, .thread_level = iso_job.thread_level};
}

static void introduce(void)
{
    const struct iso_heap *heap = iso_memory_heap();
    if (iso_job.pe == 0 && (setting(ISO_SET_VERSION) || setting(ISO_SET_INFO)))
        printf("%s, OpenSHMEM %d.%d\n", SHMEM_VENDOR_STRING, SHMEM_MAJOR_VERSION,
               SHMEM_MINOR_VERSION);
    if (iso_job.pe == 0 && setting(ISO_SET_INFO))
        iso_settings_print(stdout);
    if (setting(ISO_SET_VERSION) || setting(ISO_SET_INFO))
        fflush(stdout);
    iso_debug("local rank %d of %d, on %d CPUs; %s heap of %s at %p; globals %s; UCX %s; %u "
              "fences",
              iso_boot.group.local_rank, iso_boot.group.local_size, CPU_COUNT(&cpus.busy),
              iso_segment_kind_name(heap->segment.kind),
              iso_size_format(heap->allocator.capacity).chars, (void *)heap->base,
              iso_globals_are_shared() ? "shared" : "private",
              iso_job.networked ? iso_net_version_string() : "not needed", iso_boot.steps);
}

static iso_status start(iso_status status, int threads, bool can_move_globals,
                        bool threads_requested)
{
    struct iso_image image;
    struct iso_agreement agreement;
    iso_image_inspect(&image);
    iso_job.pe = iso_log.pe = iso_boot.group.pe;
    iso_job.n_pes = iso_boot.group.size;
    iso_job.checking = setting(ISO_SET_CHECK);
    iso_job.peers = calloc((size_t)iso_job.n_pes, sizeof *iso_job.peers);
    iso_job.facts = calloc((size_t)iso_job.n_pes, sizeof *iso_job.facts);
    if (!iso_job.peers || !iso_job.facts)
        iso_fatal("malloc has no memory for a table of %d PEs", iso_job.n_pes);
    if (iso_job.pe == 0)
        iso_settings_warn_unknown();
    if (status == ISO_OK && setting(ISO_SET_PROFILE))
        status = iso_profile_prepare(iso_settings[ISO_SET_PROFILE].text, iso_job.pe);

    publish_cpus();
    struct iso_introduction introduction = {status, &image, can_move_globals, threads_requested};
    if (iso_greet(&introduction, &agreement, iso_job.facts) != ISO_OK)
        return ISO_FAILED;
    share_globals(&agreement, &image);
    if (open_heap(&agreement) != ISO_OK)
        return ISO_FAILED;
    status = assemble(&agreement, &image);
    if (status == ISO_OK)
        status = iso_ending_open();
    /* Those of PMIx, UCX, the network and the ending: never more, whatever the program started. */
    iso_job.library_threads = (int)iso_min((size_t)(iso_thread_count() - threads), 4);
    return iso_boot_vote(status);
}

iso_status iso_start_job(int thread_level, bool threads_requested)
{
    /* Once in a process, and before PMIx starts its thread, which leaves them alone. */
    bool can_move_globals = iso_job.gate == ISO_GATE_NOT_YET && iso_globals_are_undisturbed();
    int threads = iso_thread_count();
    iso_status status = iso_settings_read();
    if (status == ISO_OK)
        status = iso_occupy_standard_streams();
    iso_log.debug = setting(ISO_SET_DEBUG);
    iso_job = (struct iso_job){ISO_GATE_FAILED, .thread_level = thread_level};
    if (iso_boot_start() != ISO_OK) {
        iso_ending_say_alone(iso_failure());
        iso_boot_stop();
        return ISO_FAILED;
    }

    if (start(status, threads, can_move_globals, threads_requested) != ISO_OK) {
        if (iso_job.pe == 0)
            iso_say("%s", iso_failure());
        iso_net_expect_silence();
        iso_boot_fence(); /* a PE that exited first would have the launcher end PE 0 unheard */
        iso_ending_close();
        take_apart();
        iso_job.gate = ISO_GATE_FAILED;
        return ISO_FAILED;
    }
    iso_net_expect_answers();
    if (iso_job.checking)
        iso_check_open();
    bool checks_threads = iso_job.checking && thread_level < SHMEM_THREAD_MULTIPLE;
    iso_job.gate = checks_threads || setting(ISO_SET_PROFILE) ? ISO_GATE_WATCHED : ISO_GATE_OPEN;
    iso_fast_table_fill();
    introduce();
    iso_ending_arm();
    return ISO_OK;
}

void iso_stop_job(void)
{
    /* A peer may still need this PE's last messages, or PE 0 its profile. */
    iso_net_expect_silence();
    if (iso_job.networked || setting(ISO_SET_PROFILE))
        iso_boot_fence();
    iso_ending_close();
    take_apart();
}
