/* The parent copies the data before it forks, up to a few MiB. Long runs beyond that are deferred:
 * the child maps them copy-on-write, and the parent stays in fork, since its stores would show
 * through, until the child calls exec or exits. If it does neither soon, a thread of the child's
 * writes to each page, which copies it, and then lets the parent go. Nothing is deferred if another
 * thread could write meanwhile, or if the child could disturb its own thread. */
#include "heap/children.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "base/cancellation.h"
#include "base/log.h"
#include "base/mappings.h"
#include "base/os.h"
#include "base/own_calls.h"
#include "base/parked.h"
#include "heap/imports.h"
#include "heap/lease.h"
#include "heap/locking.h"
#include "heap/remap.h"

#define COPIED_AT_ONCE (4 * ISO_MIB)
#define SHORTEST_DEFERRED (128 * ISO_KIB) /* mapping less costs about as much as copying it */
#define MOST_DEFERRED 8192                /* runs; each takes two of the child's mappings */
#define MOST_PARTS 65536                  /* more mappings than Linux allows by default */

/* The child has this long to call exec, and a small part of the time that the copy would take. */
#define LEAST_GRACE (10 * ISO_MS)
#define GRACE_BYTES_PER_NS 8

#define READ_WRITE (PROT_READ | PROT_WRITE)

/* Of a range, with one protection. */
struct part {
    char *start;
    size_t size;
    int protection;
    char *copy; /* or MAP_FAILED */
};

struct run {
    char *start;
    size_t size;
    int fd;
    size_t offset;
};

/* Of one fork. It is a mapping of its own, because the library's variables may be among those that
 * parent and child share for the moment. */
struct plan {
    _Alignas(64) char stack[64 * ISO_KIB];
    struct iso_lease lease; /* if there are runs */
    size_t copied_bytes;
    size_t deferred_bytes;
    size_t page_size;
    bool is_eager;    /* deferring has been tried, and refused */
    bool is_complete; /* the child has copied the runs */
    size_t run_count;
    size_t part_count;
    struct run runs[MOST_DEFERRED];
    struct part parts[MOST_PARTS];
};

static struct {
    pthread_mutex_t lock; /* held across a fork; taken with signals blocked */
    struct iso_inheritance *ranges;
    struct plan *inherited; /* in a child whose thread may still be at work */
    bool has_handlers;
    bool has_read_imports;
    bool may_defer; /* for all that the imports say */
    int (*count_threads)(void);
} children = {PTHREAD_MUTEX_INITIALIZER, .count_threads = iso_foreign_thread_count};

static ISO_THREAD_LOCAL struct {
    struct plan *plan; /* NULL if there is nothing to copy */
    sigset_t signals;
    int cancel_state;
} forking;

/* A huge page for each page in use would undo the sparseness. */
static void *map_zeros(size_t bytes)
{
    void *zeros =
        iso_mmap(NULL, bytes, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (zeros != MAP_FAILED)
        iso_madvise(zeros, bytes, MADV_NOHUGEPAGE);
    return zeros;
}

static bool other_threads_may_write(void)
{
    int others = children.count_threads() - 1;
    if (others == 0)
        return false;
    uint64_t digest = 0;
    iso_parked_threads(&digest);
    return iso_parked_threads(&digest) != others;
}

/* The tools would not know the child's thread. */
static bool begin_deferring(struct plan *plan)
{
    plan->is_eager = plan->is_eager || !children.may_defer || iso_under_valgrind() ||
                     iso_under_thread_sanitizer() || other_threads_may_write() ||
                     !iso_lease_open(&plan->lease);
    return !plan->is_eager;
}

static bool defer(struct plan *plan, struct run run)
{
    if (run.fd < 0 || run.size < SHORTEST_DEFERRED || plan->run_count == MOST_DEFERRED ||
        plan->copied_bytes + run.size <= COPIED_AT_ONCE ||
        (plan->run_count == 0 && !begin_deferring(plan)))
        return false;
    plan->runs[plan->run_count++] = run;
    plan->deferred_bytes += run.size;
    return true;
}

/* Holes are left out, as reading one would commit it and the parent's stores would show in it. */
static void copy_part(struct plan *plan, const struct iso_inheritance *range, struct part *part)
{
    bool is_hidden = !(part->protection & PROT_READ);
    if (is_hidden && mprotect(part->start, part->size, part->protection | PROT_READ) != 0)
        return;
    part->copy = map_zeros(part->size);
    int fd = part->protection == READ_WRITE ? iso_segment_fd_for_copies(range->segment) : -1;
    size_t first = range->offset + (size_t)(part->start - range->start);
    for (size_t at = first, end; part->copy != MAP_FAILED && at < first + part->size; at = end) {
        end = first + part->size;
        iso_segment_find_data(range->segment, &at, &end);
        if (defer(plan, (struct run){part->start + (at - first), end - at, fd, at}))
            continue;
        iso_copy_sparsely(part->copy + (at - first), part->start + (at - first), end - at);
        plan->copied_bytes += end - at;
    }
    if (is_hidden && mprotect(part->start, part->size, part->protection) != 0)
        iso_say("fork: warning: a guard page has become readable: %m");
}

struct survey {
    struct plan *plan;
    const struct iso_inheritance *range;
    uintptr_t end;
};

static void add_part(struct plan *plan, uintptr_t start, uintptr_t end, int protection)
{
    if (start < end && plan->part_count < MOST_PARTS)
        plan->parts[plan->part_count++] =
            (struct part){(char *)start, end - start, protection, MAP_FAILED};
}

/* What the program has mapped over the range is inherited as usual. */
static void note_mapping(struct iso_mapping mapping, void *argument)
{
    const struct survey *survey = argument;
    if (iso_segment_is_behind(survey->range->segment, &mapping))
        add_part(survey->plan, iso_max(mapping.start, (uintptr_t)survey->range->start),
                 iso_min(mapping.end, survey->end), mapping.protection);
}

static void copy_range(struct plan *plan, const struct iso_inheritance *range)
{
    size_t unit = iso_segment_page_size(range->segment->kind);
    uintptr_t start = (uintptr_t)range->start;
    struct survey survey = {
        plan, range, start + iso_round_up(__atomic_load_n(range->bytes, __ATOMIC_RELAXED), unit)};
    size_t first = plan->part_count;
    if (start < survey.end && !iso_mappings_visit(note_mapping, &survey)) {
        plan->part_count = first;
        add_part(plan, start, survey.end, READ_WRITE);
    }
    for (size_t i = first; i < plan->part_count; i++)
        copy_part(plan, range, &plan->parts[i]);
}

/* The child's own stores go on meanwhile, so this adds 0. */
static void copy_runs(struct plan *plan)
{
    for (const struct run *run = plan->runs; run < plan->runs + plan->run_count; run++)
        for (size_t at = 0; at < run->size; at += plan->page_size)
            __atomic_fetch_add((volatile int *)(run->start + at), 0, __ATOMIC_RELAXED);
    __atomic_store_n(&plan->is_complete, true, __ATOMIC_RELEASE);
}

void iso_children_before_fork(void)
{
    int error = errno;
    forking.signals = iso_signals_block();
    forking.cancel_state = iso_cancellation_disable();
    pthread_mutex_lock(&children.lock);
    /* A grandchild would have no thread to finish the copy. */
    if (children.inherited && !__atomic_load_n(&children.inherited->is_complete, __ATOMIC_ACQUIRE))
        copy_runs(children.inherited);
    bool locks_future = children.ranges && iso_locking_suspend();
    forking.plan = children.ranges ? map_zeros(sizeof *forking.plan) : NULL;
    if (forking.plan && forking.plan != MAP_FAILED) {
        forking.plan->page_size = iso_page_size();
        for (const struct iso_inheritance *range = children.ranges; range; range = range->next)
            copy_range(forking.plan, range);
    }
    iso_locking_resume(locks_future);
    errno = error;
}

static void end_fork(void)
{
    pthread_mutex_unlock(&children.lock);
    iso_cancellation_restore(&forking.cancel_state);
    iso_signals_restore(&forking.signals);
}

/* A child that has stopped itself cannot copy, and may be waiting for its parent to continue it. */
static void copy_runs_for(const struct plan *plan, pid_t child)
{
    for (const struct run *run = plan->runs; run < plan->runs + plan->run_count; run++) {
        for (size_t at = 0; at < run->size; at += plan->page_size) {
            char byte;
            struct iovec here = {&byte, 1};
            struct iovec there = {run->start + at, 1};
            if (process_vm_readv(child, &here, 1, &there, 1, 0) == 1 &&
                process_vm_writev(child, &here, 1, &there, 1, 0) == 1)
                continue;
            iso_say("fork: killing the child, which stopped before it had its own copy of the "
                    "symmetric memory, and cannot be given one: %m");
            kill(child, SIGKILL);
            return;
        }
    }
}

void iso_children_in_parent(void)
{
    int error = errno;
    struct plan *plan = forking.plan;
    if (plan && plan != MAP_FAILED) {
        for (size_t i = 0; i < plan->part_count; i++)
            if (plan->parts[i].copy != MAP_FAILED)
                munmap(plan->parts[i].copy, plan->parts[i].size);
        pid_t stopped = plan->run_count > 0 ? iso_lease_await(&plan->lease) : 0;
        if (stopped)
            copy_runs_for(plan, stopped);
        munmap(plan, sizeof *plan);
    }
    end_fork();
    errno = error;
}

/* On a bare thread, so it makes no call that touches thread-local state. */
static int copy_unless_replaced(void *argument)
{
    struct plan *plan = argument;
    struct timespec grace = iso_timespec(LEAST_GRACE + plan->deferred_bytes / GRACE_BYTES_PER_NS);
    syscall(SYS_nanosleep, &grace, NULL);
    copy_runs(plan);
    iso_lease_end(&plan->lease);
    return 0;
}

static _Noreturn void give_up(void)
{
    iso_say("fork: no memory for the child's copy of the symmetric memory: %m");
    _exit(127);
}

static void take_copy(const struct part *part, char *start, const char *end)
{
    if (start < end && !iso_remap(part->copy + (start - part->start), (size_t)(end - start), start))
        give_up();
}

/* Every byte has its value throughout, since the addresses of imported functions are among them.
 * Returns the first run beyond the part. */
static const struct run *take_part(const struct plan *plan, const struct part *part,
                                   const struct run *run)
{
    char *at = part->start;
    const char *end = at + part->size;
    if (mprotect(part->copy, part->size, part->protection) != 0)
        give_up();
    for (; run < plan->runs + plan->run_count && run->start >= at && run->start < end; run++) {
        take_copy(part, at, run->start);
        if (iso_mmap(run->start, run->size, READ_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
                     run->fd, (off_t)run->offset) == MAP_FAILED)
            give_up();
        munmap(part->copy + (run->start - part->start), run->size);
        at = run->start + run->size;
    }
    take_copy(part, at, end);
    return run;
}

/* A child that is about to call exec needs no copy, so one without room for it may go on. */
static void do_without(const struct part *part)
{
    iso_say("fork: warning: no memory for the child's copy of the %zu symmetric bytes at %p, so it "
            "crashes if it touches them; raise ulimit -v",
            part->size, (void *)part->start);
    if (iso_mmap(part->start, part->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                 0) == MAP_FAILED)
        give_up();
}

static void take_parts(const struct plan *plan)
{
    const struct run *run = plan->runs;
    for (const struct part *part = plan->parts; part < plan->parts + plan->part_count; part++) {
        if (part->copy == MAP_FAILED)
            do_without(part);
        else
            run = take_part(plan, part, run);
    }
}

void iso_children_in_child(void)
{
    int error = errno;
    struct plan *plan = forking.plan;
    if (plan == MAP_FAILED)
        give_up();
    if (plan)
        take_parts(plan);
    children.ranges = NULL;
    children.inherited = plan && plan->run_count > 0 ? plan : NULL;
    if (children.inherited) {
        iso_lease_take(&plan->lease);
        if (!iso_bare_thread_start(copy_unless_replaced, plan, plan->stack + sizeof plan->stack))
            copy_unless_replaced(plan);
    } else if (plan) {
        munmap(plan, sizeof *plan);
    }
    end_fork();
    errno = error;
}

/* The first handlers registered run last before a fork and first after it, so other handlers'
 * writes land on the proper side of the copy. Only those of the link over sockets come earlier. */
__attribute__((constructor(102))) static void install_handlers(void)
{
    children.has_handlers = pthread_atfork(iso_children_before_fork, iso_children_in_parent,
                                           iso_children_in_child) == 0;
}

void iso_children_count_threads_with(int (*count)(void))
{
    children.count_threads = count;
}

static void read_imports(void)
{
    children.has_read_imports = true;
    children.may_defer = iso_imports_allow_deferred_copy() == ISO_OK;
    if (!children.may_defer)
        iso_debug("fork copies the symmetric memory at once, as %s", iso_failure());
}

iso_status iso_children_add(struct iso_inheritance *range)
{
    if (!children.has_handlers)
        return iso_fail("malloc has no memory for a fork handler");
    if (!children.has_read_imports)
        read_imports();
    sigset_t signals = iso_signals_block();
    pthread_mutex_lock(&children.lock);
    range->next = children.ranges;
    children.ranges = range;
    pthread_mutex_unlock(&children.lock);
    iso_signals_restore(&signals);
    return ISO_OK;
}

void iso_children_remove(const struct iso_inheritance *range)
{
    sigset_t signals = iso_signals_block();
    pthread_mutex_lock(&children.lock);
    struct iso_inheritance **link = &children.ranges;
    while (*link && *link != range)
        link = &(*link)->next;
    if (*link)
        *link = range->next;
    pthread_mutex_unlock(&children.lock);
    iso_signals_restore(&signals);
}
