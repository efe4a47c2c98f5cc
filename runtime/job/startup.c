#include "runtime/job/startup.h"

#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/default_stack.h"
#include "base/log.h"
#include "base/mappings.h"
#include "base/os.h"
#include "base/parked.h"
#include "base/size.h"
#include "heap/globals.h"
#include "heap/locking.h"
#include "runtime/coll/kernels.h"
#include "runtime/coll/split.h"
#include "runtime/coll/tasks.h"
#include "runtime/comm/am/am.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/forall/forall.h"
#include "runtime/comm/late.h"
#include "runtime/comm/lock.h"
#include "runtime/comm/lock_cycle.h"
#include "runtime/comm/network.h"
#include "runtime/comm/spare_nodes.h"
#include "runtime/comm/threads.h"
#include "runtime/comm/wait_report.h"
#include "runtime/events/events.h"
#include "runtime/exit/ending.h"
#include "runtime/exit/unsupervised.h"
#include "runtime/job/addresses.h"
#include "runtime/job/affinity.h"
#include "runtime/job/calm.h"
#include "runtime/job/fast_table.h"
#include "runtime/job/handshake.h"
#include "runtime/job/lifecycle.h"
#include "runtime/job/memory.h"
#include "runtime/job/network.h"
#include "runtime/job/outcome.h"

/* What the steps of one start-up pass to each other. */
#define USUAL_HANG_SECONDS 20

struct startup {
    struct iso_boot *boot;
    /* Who opens the heap together. Nodes first try by themselves, which takes no fence, and from
     * one seed. If their results differ, the start is made again by the whole job. */
    const struct iso_group *group;
    bool threads_requested;
    bool can_move_globals;
    int earlier_threads; /* the program's and PMIx's */
    struct iso_image image;
    struct iso_listener_needs needs;
    size_t arena_reserved;
    size_t pin_table;
    struct iso_agreement agreement;
};

static struct iso_facts *const facts = &iso_writable_facts;

/* The tables that the facts point to, with an entry for each PE. */
static struct {
    struct isoheap_peer *peers;
    struct iso_pe_facts *pes;
} tables;

static uint64_t setting(enum iso_setting which)
{
    return iso_settings[which].number;
}

static iso_status commit_arena(size_t offset, size_t bytes)
{
    return iso_heap_commit_arena(iso_memory_heap(), offset, bytes);
}

static void share_globals(const struct startup *startup)
{
    const struct iso_agreement *agreement = &startup->agreement;
    const struct iso_image *image = &startup->image;
    if (iso_globals_are_shared() || agreement->most_local_pes == 1 ||
        agreement->globals_size == 0 || !setting(ISO_SET_SHARE_GLOBALS) ||
        setting(ISO_SET_SEGMENT) == ISO_SEGMENT_UCX)
        return;
    if (!agreement->can_move_globals) {
        iso_debug("a PE cannot share its globals, so all stay private and take the link");
        return;
    }
    if (iso_globals_share(&startup->boot->node, image, agreement->globals_size) != ISO_OK) {
        iso_debug("globals are reached through the link: %s", iso_failure());
        return;
    }
    for (int i = 0; i < image->span_count; i++)
        iso_affinity_place_memory(image->spans[i].pages.base, image->spans[i].pages.size);
}

/* The arena holds the reserved parts, the teams' slots, and then the active messages. */
static size_t messages_offset(const struct startup *startup, bool shares_heap)
{
    int nodes = shares_heap ? startup->boot->nodes : facts->n_pes;
    return iso_round_up(startup->arena_reserved + iso_teams_arena_size(nodes, ISO_SLOT_LIMIT),
                        4 * ISO_KIB);
}

static iso_status open_heap(const struct startup *startup)
{
    const struct iso_agreement *agreement = &startup->agreement;
    size_t reserved = startup->arena_reserved;
    enum iso_segment_kind kind = (enum iso_segment_kind)setting(ISO_SET_SEGMENT);
    struct iso_heap_config config = {
        .capacity = agreement->capacity,
        .page_size = agreement->page_size,
        .huge_page_size = agreement->huge_page_size,
        .kind = kind,
        .arena_size = messages_offset(startup, true) + iso_am_arena_size(true),
        .unshared_arena_size = messages_offset(startup, false) + iso_am_arena_size(false),
        .arena_needed = reserved + iso_teams_arena_size(startup->boot->nodes, ISO_PREDEFINED_TEAMS),
        .pin_table = startup->pin_table,
        .placement = {.most_slices = agreement->most_local_pes,
                      .attempts = (unsigned)setting(ISO_SET_PLACEMENT_ATTEMPTS),
                      .draws = (unsigned)setting(ISO_SET_PLACEMENT_DRAWS),
                      .seeded = true,
                      .seed = agreement->seed},
        .provide = iso_network_allocate,
        .opened = iso_affinity_place_memory,
        .wake_tender = iso_ending_wake,
        .time_until_calm = iso_time_until_calm,
    };
    struct iso_memory_options options = {
        .padded = startup->needs.padded_blocks || agreement->memory_tool,
        .strict = startup->needs.strict_collectives,
    };
    return iso_memory_open(startup->group, &config, options);
}

static void map_regions(const struct iso_boot *boot, const struct iso_image *image)
{
    const struct iso_heap *heap = iso_memory_heap();
    facts->heap_slice = (struct iso_region){heap->base, heap->stride};
    facts->heap_window = (struct iso_region){(char *)heap->window.start, heap->window.size};
    facts->regions[ISO_REGION_ARENA] =
        (struct iso_region){heap->base + heap->arena_offset, heap->stride - heap->arena_offset};
    facts->shifts[ISO_REGION_ARENA] = heap->arena_offset;
    for (int i = 0; i < image->span_count; i++) {
        facts->regions[ISO_REGION_GLOBALS + i] = image->spans[i].bytes;
        if (iso_globals_are_shared())
            facts->shifts[ISO_REGION_GLOBALS + i] =
                (size_t)(iso_globals_of(0, i) - iso_globals_of(0, 0));
    }
    facts->regions[ISO_REGION_RELOCATED] = image->relocated;
    if (iso_globals_are_shared())
        facts->shifts[ISO_REGION_RELOCATED] =
            (size_t)(iso_globals_relocated_of(0) - iso_globals_of(0, 0));
    for (int i = 0; facts->shares_heap && i < boot->group.local_size; i++) {
        int pe = boot->local_pes[i];
        tables.peers[pe].heap = (char *)heap->window.start + (size_t)i * heap->stride;
        if (iso_globals_are_shared() && iso_runs_my_program(pe))
            tables.peers[pe].globals = iso_globals_of(i, 0);
    }
    tables.peers[facts->pe] = (struct isoheap_peer){heap->base, image->spans[0].bytes.base};
    iso_memory_publish();
}

static void complete_facts(const struct startup *startup)
{
    facts->shares_heap = iso_memory_heap()->segment.kind != ISO_SEGMENT_UCX;
    facts->unmapped_globals =
        facts->shares_heap && startup->agreement.most_local_pes > 1 && !iso_globals_are_shared();
    facts->one_program = true;
    for (int pe = 1; pe < facts->n_pes; pe++)
        facts->one_program &= facts->pes[pe].program == facts->pes[0].program;
    map_regions(startup->boot, &startup->image);
}

static void announce_exit(void)
{
    struct iso_event event = iso_end_event_of(ISO_END_EXIT);
    iso_event_before(&event);
    iso_event_after(&event);
}

static void announce_termination(void)
{
    if (iso_events_on())
        iso_event_before(&(struct iso_event){ISO_EVENT_TERMINATION});
}

static void conclude_termination(uint64_t deadline, bool have_all_answered)
{
    struct iso_event event = iso_end_event_of(ISO_END_EXIT);
    event.kind = ISO_EVENT_TERMINATION;
    event.end.deadline = deadline;
    event.end.reaches_other_nodes = have_all_answered;
    if (iso_events_on())
        iso_event_after(&event);
}

static uint64_t hang_time(void)
{
    const struct iso_setting_value *timeout = &iso_settings[ISO_SET_DEADLOCK_TIMEOUT];
    return (timeout->variable ? timeout->number : USUAL_HANG_SECONDS) * ISO_SECOND;
}

static uint64_t tick(void)
{
    iso_network_check_launcher();
    return iso_min(iso_memory_tend(), iso_late_tend());
}

/* These reserve space in the arena, so the heap's size depends on them. */
static iso_status open_before_heap(struct startup *startup)
{
    iso_status status = iso_events_open(&startup->needs);
    iso_ending_open(&(struct iso_ending_config){
        .boot = startup->boot,
        .deadlock_timeout = startup->needs.deadlock_timeout,
        .hang_time = hang_time(),
        .handles_signals = setting(ISO_SET_SIGNALS),
        .suspend_inlining = iso_fast_table_suspend,
        .before_exit = announce_exit,
        .note_termination = announce_termination,
        .conclude_termination = conclude_termination,
        .exit_here = iso_exit_here,
        .tick = tick,
    });
    iso_wait_report_open(iso_leave_wait_if_job_exits);
    iso_active_sets_open();
    iso_spare_nodes_reserve();
    startup->pin_table = iso_arena_reserve(ISO_PIN_TABLE_SIZE).offset;
    startup->arena_reserved = iso_arena_seal();
    return status;
}

/* Everything between the heap and the last vote. */
static iso_status open_after_heap(const struct startup *startup)
{
    struct iso_boot *boot = startup->boot;
    int nodes = facts->shares_heap ? boot->nodes : facts->n_pes;
    bool networked = nodes > 1 || facts->unmapped_globals;
    int cpus = (int)iso_max((size_t)iso_affinity_cpu_count(), 1);
    iso_backoff_configure((unsigned)((boot->group.local_size + cpus - 1) / cpus), nodes > 1,
                          startup->needs.timed_waits);
    iso_kernels_choose();
    iso_tasks_open(iso_affinity_place_thread);
    if (startup->needs.late_transfers)
        iso_late_open();
    iso_lock_cycles_open(hang_time(), startup->needs.deadlock_timeout);
    iso_locks_open(startup->needs.strict_locks);
    iso_status status = iso_teams_open(&(struct iso_teams_config){
        .nodes = nodes,
        .arena_offset = startup->arena_reserved,
        .commit_arena = commit_arena,
        .strict = startup->needs.strict_collectives,
    });
    if (status == ISO_OK)
        status = iso_am_open(messages_offset(startup, facts->shares_heap), commit_arena);
    if (networked && status == ISO_OK)
        status = iso_network_start(nodes);
    if (status == ISO_OK)
        status = iso_contexts_open();
    if (networked && boot->nodes == 1)
        iso_boot_fence(boot); /* for the addresses, as the last step takes none on one host */
    if (status != ISO_OK)
        return ISO_FAILED;
    facts->networked = networked;
    iso_events_start();
    return iso_ending_start();
}

/* However far start-up got. */
static void close_modules(struct iso_boot *boot)
{
    iso_boot_end_steps(boot);
    iso_tasks_close();
    iso_threads_exclude(boot->threads); /* first, or the program would seem to have too few */
    iso_ending_close();
    iso_late_close();
    iso_forall_close();
    iso_fast_table_empty();
    iso_events_close();
    iso_memory_close_gpu();
    iso_network_close();
    iso_am_close();
    iso_affinity_close();
    iso_active_sets_close();
    iso_contexts_close();
    iso_teams_close();
    iso_memory_close();
    iso_arena_close();
    iso_threads_set_level(iso_threads_level(), false);
    free(tables.peers);
    free(tables.pes);
    *facts = (struct iso_facts){0};
}

/* MPI_Init starts threads, which would then keep the globals from being moved. */
__attribute__((constructor(103))) static void move_globals_before_mpi(void)
{
    if (!iso_boot_is_launched() || !iso_boot_has_mpi() || iso_thread_count() != 1 ||
        iso_settings_read() != ISO_OK || !setting(ISO_SET_SHARE_GLOBALS) ||
        setting(ISO_SET_SEGMENT) == ISO_SEGMENT_UCX || iso_occupy_standard_streams() != ISO_OK)
        return;
    struct iso_image image;
    iso_image_inspect(&image);
    if (iso_globals_can_be_shared(&image) == ISO_OK)
        iso_globals_move_alone(&image);
}

static bool can_move_globals(void)
{
    struct iso_image image;
    iso_image_inspect(&image);
    iso_status status = iso_globals_are_moved() || iso_other_threads_are_parked()
                            ? iso_globals_can_be_shared(&image)
                            : iso_fail("another thread may be writing them");
    if (status != ISO_OK)
        iso_debug("the globals of process %d cannot be shared: %s", getpid(), iso_failure());
    return status == ISO_OK;
}

static void print_banner(const struct iso_boot *boot)
{
    const struct iso_heap *heap = iso_memory_heap();
    if (facts->pe == 0 && (setting(ISO_SET_VERSION) || setting(ISO_SET_INFO)))
        printf("%s, OpenSHMEM %d.%d\n", SHMEM_VENDOR_STRING, SHMEM_MAJOR_VERSION,
               SHMEM_MINOR_VERSION);
    if (facts->pe == 0 && setting(ISO_SET_INFO))
        iso_settings_print(stdout);
    if (setting(ISO_SET_VERSION) || setting(ISO_SET_INFO))
        fflush(stdout);
    iso_debug("local rank %d of %d, on %d CPUs; %s heap of %s at %p; globals %s; link %s; %u "
              "fences, %u look-ups and %zu bytes published for other nodes",
              boot->group.local_rank, boot->group.local_size, iso_affinity_cpu_count(),
              iso_segment_kind_name(heap->segment.kind),
              iso_size_format(heap->allocator.capacity).chars, (void *)heap->base,
              iso_globals_are_shared() ? "shared" : "private",
              facts->networked ? iso_network_describe() : "not needed", boot->counts.fences,
              __atomic_load_n(&boot->counts.look_ups, __ATOMIC_RELAXED), boot->counts.published);
}

static iso_status start(struct startup *startup, iso_status status)
{
    struct iso_boot *boot = startup->boot;
    iso_image_inspect(&startup->image);
    facts->pe = boot->group.pe;
    facts->n_pes = boot->group.size;
    facts->peers = tables.peers = calloc((size_t)facts->n_pes, sizeof *tables.peers);
    facts->pes = tables.pes = calloc((size_t)facts->n_pes, sizeof *tables.pes);
    if (!tables.peers || !tables.pes)
        iso_fatal("malloc has no memory for a table of %d PEs", facts->n_pes);
    if (status == ISO_OK)
        status = open_before_heap(startup);

    iso_forall_open((unsigned)setting(ISO_SET_TASKS), setting(ISO_SET_TASK_STACK));
    iso_network_prepare(boot);
    iso_addresses_publish(boot);
    struct iso_handshake_input input = {
        .status = status,
        .image = &startup->image,
        .arena_reserved = startup->arena_reserved,
        .can_move_globals = startup->can_move_globals,
        .threads_requested = startup->threads_requested,
    };
    if (iso_handshake(boot, &input, &startup->agreement, tables.pes) != ISO_OK)
        return ISO_FAILED;
    iso_threads_set_level(iso_threads_level(), startup->agreement.threads_requested);
    iso_network_choose(startup->agreement.job, startup->agreement.links);
    iso_affinity_open(boot, tables.pes);
    share_globals(startup);
    iso_status heap = open_heap(startup);
    if (heap != ISO_OK && startup->group->size == facts->n_pes)
        return ISO_FAILED; /* as on every PE */
    if (heap == ISO_OK) {
        complete_facts(startup);
        status = open_after_heap(startup);
    }
    /* UCX has at most one, whatever the program has started meanwhile. */
    iso_threads_exclude(boot->threads + (facts->networked &&
                                         iso_foreign_thread_count() > startup->earlier_threads));
    return iso_outcome_compare(boot, heap, status);
}

static iso_status start_again_together(struct startup *startup)
{
    struct iso_boot *boot = startup->boot;
    iso_debug(
        "the nodes' heaps are not alike, or the link has not opened, so all PEs choose together");
    close_modules(boot);
    if (iso_boot_start(boot) != ISO_OK)
        iso_boot_give_up(boot);
    startup->group = &boot->group;
    startup->can_move_globals = false; /* they have been, if they could be */
    return start(startup, ISO_OK);
}

static iso_status start_job(struct iso_boot *boot, bool is_first)
{
    struct startup startup = {
        .boot = boot,
        .group = &boot->node,
        .threads_requested = iso_threads_requested(),
    };
    iso_status status = iso_settings_read();
    if (status == ISO_OK)
        status = iso_occupy_standard_streams();
    iso_log.debug = setting(ISO_SET_DEBUG);
    /* Once in a process, and before PMIx starts its thread, which leaves them alone. */
    startup.can_move_globals = is_first && status == ISO_OK && can_move_globals();
    if (iso_boot_start(boot) != ISO_OK) {
        iso_mappings_explain_failure();
        if (boot->lender) {
            iso_say("%s", iso_failure());
        } else {
            iso_ending_say_alone(iso_failure());
            iso_boot_stop(boot, false);
        }
        iso_threads_set_level(iso_threads_level(), false);
        return ISO_FAILED;
    }

    startup.earlier_threads = iso_foreign_thread_count();
    iso_log.pe = boot->group.pe;
    if (boot->group.pe == 0)
        iso_settings_warn_unknown();

    status = start(&startup, status);
    while (status == ISO_TAKEN) /* once for the heaps at most, and once for each link */
        status = start_again_together(&startup);
    if (status != ISO_OK) {
        if (facts->pe == 0)
            iso_say("%s", iso_failure());
        iso_comm_expect_silence();
        iso_boot_barrier(boot); /* or the first to exit would have the launcher end PE 0 unheard */
        close_modules(boot);
        return ISO_FAILED;
    }
    if (facts->networked)
        iso_network_keep_addresses();
    iso_boot_end_steps(boot);
    if (!iso_memory_heap()->window.common && facts->pe == 0 && facts->n_pes > 1)
        iso_say("warning: no address was free on all PEs within ISOHEAP_PLACEMENT_ATTEMPTS=%u, so "
                "each has its heap at its own; only programs that pass pointers between PEs will "
                "notice",
                (unsigned)setting(ISO_SET_PLACEMENT_ATTEMPTS));
    iso_network_expect_answers();
    if (!iso_events_on())
        iso_fast_table_fill();
    print_banner(boot);
    iso_ending_arm();
    return ISO_OK;
}

/* A lender's all-gather can fail in any step, and the call must then return. */
static iso_status start_with(struct iso_boot *boot, const struct iso_lender *lender, bool is_first)
{
    jmp_buf escape;
    iso_boot_borrow(boot, lender, &escape);
    if (setjmp(escape) == 0)
        return start_job(boot, is_first);
    iso_say("%s", iso_failure());
    iso_comm_expect_silence();
    close_modules(boot);
    return ISO_FAILED;
}

iso_status iso_start_job(struct iso_boot *boot, const struct iso_lender *lender, bool is_first)
{
    size_t stacks = iso_default_stack_adjust();
    bool locks_future = iso_locking_suspend();
    iso_status status = start_with(boot, lender, is_first);
    iso_boot_borrow(boot, NULL, NULL);
    iso_locking_resume(locks_future);
    iso_default_stack_restore(stacks);
    return status;
}

struct iso_event iso_end_event_of(enum iso_end_cause cause)
{
    const struct iso_heap *heap = iso_memory_heap();
    return (struct iso_event){ISO_EVENT_END,
                              .end = {cause, heap->allocator.capacity, heap->high_water}};
}

void iso_stop_job(struct iso_boot *boot)
{
    iso_comm_await_delivery(); /* as a connection that fails after this is not replaced */
    /* A peer may still need an acknowledgement, or a listener there this PE's arena. */
    if (facts->networked || iso_events_on())
        iso_closing_barrier(ISO_CLOSING_FINALIZE);
    close_modules(boot);
}
