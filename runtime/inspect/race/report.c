#include "runtime/inspect/race/report.h"

#include <pthread.h>

#include "base/os.h"
#include "runtime/comm/symmetric.h"
#include "runtime/inspect/block_tree.h"
#include "runtime/inspect/findings.h"

/* A PE that has yet to join the allocation may be waiting for the thread that reports. */
#define LONGEST_WAIT_FOR_BLOCK (3 * ISO_SECOND)

static bool expects_block;
static void *blocks;
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;

struct race {
    const void *address;
    union iso_traits sides[2];
    struct iso_callers callers[2];
    bool was_issued;   /* the first, before the second began */
    bool was_presumed; /* complete, by a barrier that is not its context's */
};

void iso_race_expect_block(void)
{
    __atomic_store_n(&expects_block, true, __ATOMIC_RELEASE);
}

void iso_race_note_block(const void *block, size_t size, size_t room)
{
    pthread_mutex_lock(&blocks_lock);
    if (block)
        iso_block_tree_add(&blocks, block, size, room);
    pthread_mutex_unlock(&blocks_lock);
    __atomic_store_n(&expects_block, false, __ATOMIC_RELEASE);
}

void iso_race_forget_blocks(void)
{
    pthread_mutex_lock(&blocks_lock);
    iso_block_tree_clear(&blocks);
    pthread_mutex_unlock(&blocks_lock);
}

/* Peers may use a block before this PE has returned from allocating it. */
static struct iso_block_record find_block(const void *address)
{
    for (uint64_t deadline = iso_now() + LONGEST_WAIT_FOR_BLOCK;; iso_nap(ISO_MS)) {
        bool may_yet_come = __atomic_load_n(&expects_block, __ATOMIC_ACQUIRE);
        pthread_mutex_lock(&blocks_lock);
        const struct iso_block_record *found = iso_block_tree_find(&blocks, address);
        struct iso_block_record block = found ? *found : (struct iso_block_record){0};
        pthread_mutex_unlock(&blocks_lock);
        if (found || !may_yet_come || iso_now() >= deadline)
            return block;
    }
}

static void add_memory(struct iso_text *text, const void *address)
{
    char name[200];
    size_t offset;
    if (iso_variable_find(address, name, sizeof name, &offset)) {
        iso_text_add(text, "byte %zu of the variable %s", offset, name);
        return;
    }
    struct iso_block_record block = find_block(address);
    if (block.start) {
        iso_text_add(text, "byte %zu of the %zu-byte block at %p, allocated from ",
                     (size_t)((const char *)address - block.start), block.size,
                     (const void *)block.start);
        iso_text_add_call_site(text, block.allocated_by);
    } else {
        iso_text_add(text, "the buffer at %p, which is %s", address, iso_address_kind(address));
    }
}

static bool is_atomic(union iso_traits side)
{
    return side.touch == ISO_TOUCH_ATOMIC_READ || side.touch == ISO_TOUCH_ATOMIC_WRITE;
}

static void add_access(struct iso_text *text, union iso_traits side, bool names_thread,
                       const struct iso_callers *callers)
{
    bool writes = iso_touch_writes(side.touch);
    iso_text_add(text, "\n    PE %u", (unsigned)side.pe);
    if (names_thread)
        iso_text_add(text, ", thread %u,", (unsigned)side.thread);
    iso_text_add(text, " %s it with ", !writes ? "reads" : is_atomic(side) ? "updates" : "writes");
    if (side.routine != ISO_ROUTINE_NONE)
        iso_text_add(text, "%s", iso_routine_name(side.routine));
    else if (is_atomic(side))
        iso_text_add(text, "an atomic of the language's");
    else
        iso_text_add(text, "a plain %s", writes ? "store" : "load");
    iso_text_add(text, ", in ");
    iso_text_add_callers(text, callers, 8);
}

static const char *remedy(const struct race *race)
{
    union iso_traits first = race->sides[0];
    union iso_traits second = race->sides[1];
    if (race->was_presumed)
        return "a barrier completes only the default context; call shmem_ctx_quiet before it";
    if (is_atomic(first) && is_atomic(second))
        return "atomics are atomic only with SHMEM atomics of the same type on the same word; use "
               "one type, or separate them with shmem_barrier_all";
    if (race->was_issued && first.is_buffer)
        return "the first has not finished with its buffer; call shmem_quiet between them, on the "
               "first one's context, or shmemx_req_wait for a collective";
    if (race->was_issued && first.pe == second.pe)
        return iso_touch_writes(first.touch) && iso_touch_writes(second.touch) &&
                       second.is_exported && first.context == second.context
                   ? "nothing orders their delivery; call shmem_fence or shmem_quiet between them, "
                     "on "
                     "their context"
                   : "the first may not be complete; call shmem_quiet between them, on the first "
                     "one's context";
    if (race->was_issued)
        return "the PEs synchronise, but the first may not be complete by then; call shmem_quiet "
               "on "
               "its context before the flag or the sync (a fence will do for a put and a flag to "
               "the "
               "same PE), or use a barrier in place of a sync";
    if (first.pe == second.pe)
        return "nothing orders the two threads; complete the first, and then have them "
               "synchronise, "
               "as with a barrier, a lock or a join";
    return "nothing orders them; separate them with shmem_barrier_all, a lock, or a signal and a "
           "wait, or make both atomics of one type";
}

static void describe(const struct iso_finding *finding, struct iso_text *text)
{
    const struct race *race = finding->subject;
    iso_text_add(text, "isoheap: PE %d: %s ", iso_facts->pe,
                 race->was_presumed ? "warning: an operation may still be pending on"
                                    : "data race on");
    add_memory(text, race->address);
    bool names_threads =
        race->sides[0].pe == race->sides[1].pe && race->sides[0].thread != race->sides[1].thread;
    for (int i = 0; i < 2; i++)
        add_access(text, race->sides[i], names_threads, &race->callers[i]);
    iso_text_add(text, "\n    %s\n    kind: %s", remedy(race),
                 iso_finding_kind_name(finding->kind));
}

static struct iso_callers callers_of(uint32_t index)
{
    const struct iso_site *site = &iso_sites[index];
    return site->traits.is_exported ? iso_callers_of_export(site->traits.pe, site->address)
                                    : iso_callers_at(site->address);
}

/* A loop may make the same race millions of times. */
static bool is_repeat(uint32_t first, uint32_t second)
{
    static uint64_t latest[256];
    uint64_t pair = (uint64_t)first << 32 | second;
    return __atomic_exchange_n(&latest[iso_mix(pair) % ISO_COUNT(latest)], pair,
                               __ATOMIC_RELAXED) == pair;
}

void iso_race_report(const void *address, struct iso_record earlier,
                     const struct iso_race_access *later)
{
    if (is_repeat(earlier.site, later->site))
        return;
    union iso_traits first = iso_sites[earlier.site].traits;
    struct race race = {address,
                        {first, later->traits},
                        {callers_of(earlier.site), callers_of(later->site)},
                        iso_access_was_issued(first, earlier.epoch, later)};
    struct iso_actor all = {first.pe, first.thread, ISO_ALL_CONTEXTS};
    race.was_presumed =
        first.is_pending && !strstr(iso_routine_name(first.routine), "shmemx_") &&
        iso_clock_get(later->clock, iso_clock_key(all, ISO_PRESUMED, 0)) >= earlier.epoch;
    iso_finding_report(
        &(struct iso_finding){race.was_presumed ? ISO_FINDING_PENDING : ISO_FINDING_RACE,
                              race.was_presumed ? ISO_WARNING : ISO_ERROR,
                              {race.callers[0].frames[0], race.callers[1].frames[0]},
                              {first.routine, later->traits.routine},
                              describe,
                              &race});
}
