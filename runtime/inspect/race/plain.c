#include "runtime/inspect/race/plain.h"

#include <errno.h>
#include <pthread.h>

#include "base/callers.h"
#include "base/lender.h"
#include "base/mappings.h"
#include "base/symbols.h"
#include "heap/globals.h"
#include "runtime/coll/team.h"
#include "runtime/comm/forall/forall.h"
#include "runtime/comm/rma.h"
#include "runtime/inspect/race/cells.h"
#include "runtime/inspect/race/hooks.h"
#include "runtime/inspect/race/shadow.h"

#define OF_THE_JOB(object) ((uint64_t)1 << 57 | (object) % ((uint64_t)1 << 56)) /* no address */

static struct {
    bool is_enabled;
    bool has_started; /* threads are followed from then on, between jobs too */
    bool is_running;
    bool has_threads;
    struct iso_region own[2];        /* the heap and the globals */
    struct iso_region neighbours[2]; /* theirs, or parts of them */
} plain;

static ISO_THREAD_LOCAL bool is_programs_thread;
static ISO_THREAD_LOCAL struct iso_region flags;
ISO_THREAD_LOCAL struct iso_region iso_race_polled;

static bool is_set(const bool *flag)
{
    return __atomic_load_n(flag, __ATOMIC_RELAXED);
}

static void set(bool *flag, bool value)
{
    __atomic_store_n(flag, value, __ATOMIC_RELEASE);
}

static void stop_in_child(void)
{
    plain.is_running = plain.has_started = false;
}

void isoheap_race_enable(void)
{
    is_programs_thread = true;
    plain.is_enabled = pthread_atfork(NULL, NULL, stop_in_child) == 0;
}

bool iso_race_is_enabled(void)
{
    return plain.is_enabled;
}

void iso_race_plain_start(void)
{
    plain.own[0] = iso_facts->heap_slice;
    plain.own[1] = iso_facts->regions[ISO_REGION_GLOBALS];
    plain.neighbours[0] = iso_facts->heap_window;
    plain.neighbours[1] = iso_globals_mapping();
    set(&plain.has_started, true);
    set(&plain.is_running, true);
}

void iso_race_plain_stop(void)
{
    set(&plain.is_running, false);
}

static inline bool holds(struct iso_region region, const void *address)
{
    return (uintptr_t)address - (uintptr_t)region.base < region.size;
}

static inline bool is_symmetric(const void *address)
{
    struct iso_place place;
    return holds(iso_facts->heap_slice, address) || iso_locate(address, 1, &place);
}

/* With one thread, nothing can come later and yet race with a private access that is over. */
static inline bool is_worth_keeping(const void *address)
{
    return is_set(&plain.has_threads) || is_symmetric(address);
}

static inline void check(const void *address, size_t bytes, union iso_traits traits,
                         const void *site, bool keep)
{
    const struct iso_thread *thread = iso_race_thread();
    struct iso_race_access access = {iso_site_for(iso_race_place(site), traits), traits,
                                     thread->epoch, &thread->clock};
    iso_shadow_access(address, bytes, &access, keep);
}

void iso_race_touch(const void *address, size_t bytes, union iso_traits traits, const void *site)
{
    bool keep = traits.is_pending || is_worth_keeping(address);
    if (keep || bytes > 8 || iso_shadow_covers(address))
        check(address, bytes, traits, site, keep);
}

/* Returns the PE, or -1. */
static int find_neighbour(const void *address, size_t bytes, struct iso_place *place)
{
    const struct iso_team *world = iso_world();
    for (int i = 0; i < world->local_size; i++) {
        for (unsigned region = 0; region < ISO_REGION_RELOCATED; region++) {
            const char *base = iso_mapped(world->local_pes[i], (struct iso_place){0, region});
            *place = (struct iso_place){(uintptr_t)address - (uintptr_t)base, region};
            if (base && region != ISO_REGION_ARENA &&
                iso_fits(place->offset, bytes, iso_facts->regions[region].size))
                return world->local_pes[i];
        }
    }
    return -1;
}

static union iso_traits traits_of(enum isoheap_race_access kind, size_t bytes)
{
    static const enum iso_touch touches[] = {ISO_TOUCH_READ,         ISO_TOUCH_WRITE,
                                             ISO_TOUCH_POLL,         ISO_TOUCH_WRITE,
                                             ISO_TOUCH_ATOMIC_WRITE, ISO_TOUCH_POLL};
    union iso_traits traits = iso_race_traits();
    traits.touch = touches[kind];
    traits.is_word = iso_touch_writes(traits.touch) && kind != ISOHEAP_RACE_STORE && bytes <= 8;
    return traits;
}

static void access_neighbour(const void *address, size_t bytes, enum isoheap_race_access kind,
                             const void *site)
{
    struct iso_remote_access access = {traits_of(kind, bytes), .blocks = {bytes, 0, 1}};
    int pe = find_neighbour(address, bytes, &access.place);
    if (pe < 0)
        return;
    access.traits.is_word = iso_touch_writes(access.traits.touch) && bytes <= 8;
    iso_race_announce(pe, site, &access, 1);
    iso_race_tick();
}

static bool is_foreign(const void *address)
{
    return !holds(iso_facts->heap_slice, address) &&
           (holds(plain.neighbours[0], address) || holds(plain.neighbours[1], address));
}

static void acquire_flag(const void *address, size_t bytes)
{
    struct iso_place place;
    int pe = is_foreign(address)                  ? find_neighbour(address, bytes, &place)
             : iso_locate(address, bytes, &place) ? iso_facts->pe
                                                  : -1;
    if (pe >= 0)
        iso_race_acquire_word(pe, place, bytes);
    else if (is_set(&plain.has_threads))
        iso_race_acquire(-1, (uintptr_t)address);
}

void iso_race_settle_slowly(void)
{
    const void *address = iso_race_polled.base;
    iso_race_polled.base = NULL;
    if (is_set(&plain.is_running))
        acquire_flag(address, iso_race_polled.size);
}

void iso_race_note_flags(const void *first, size_t width, size_t count)
{
    flags = (struct iso_region){(char *)first, width * count};
}

static void access_flag(const void *address, size_t bytes, enum isoheap_race_access kind,
                        const void *site)
{
    if (kind == ISOHEAP_RACE_ATOMIC_LOAD)
        acquire_flag(address, bytes);
    if (is_foreign(address))
        access_neighbour(address, bytes, kind, site);
    else
        iso_race_touch(address, bytes, traits_of(kind, bytes), site);
    if (kind == ISOHEAP_RACE_VOLATILE_LOAD)
        iso_race_polled = (struct iso_region){(char *)address, bytes};
    else if (kind != ISOHEAP_RACE_ATOMIC_LOAD && is_worth_keeping(address))
        iso_race_release(-1, (uintptr_t)address);
}

/* These hooks may wait for an answer, but are no calls at which a loop's iterations may switch. */
static struct iso_forall_task *enter(void)
{
    iso_race_enter();
    return iso_forall_hold();
}

static void leave(struct iso_forall_task *task)
{
    iso_forall_release(task);
    iso_race_leave();
}

__attribute__((noinline)) void isoheap_race_access(const volatile void *where, size_t bytes,
                                                   enum isoheap_race_access kind, const void *site)
{
    const void *address = (const void *)where;
    if (!is_set(&plain.is_running) || iso_race_caller.depth > 0)
        return;
    bool keep = is_worth_keeping(address) || is_foreign(address);
    if (!keep && bytes <= 8 && !iso_shadow_covers(address))
        return;
    int cause = errno;
    struct iso_forall_task *task = enter();
    if (ISO_UNLIKELY(holds(flags, address)) && kind == ISOHEAP_RACE_LOAD && bytes <= 8)
        kind = ISOHEAP_RACE_VOLATILE_LOAD;
    if (kind != ISOHEAP_RACE_VOLATILE_LOAD || address != iso_race_polled.base)
        iso_race_settle();
    if (ISO_UNLIKELY(kind > ISOHEAP_RACE_STORE))
        access_flag(address, bytes, kind, site);
    else if (ISO_UNLIKELY(is_foreign(address)))
        access_neighbour(address, bytes, kind, site);
    else
        check(address, bytes, traits_of(kind, bytes), site, keep);
    leave(task);
    errno = cause;
}

static inline __attribute__((always_inline)) bool try_quickly(const void *address, size_t bytes,
                                                              bool writes, const void *site)
{
    const struct iso_thread *thread = iso_race_caller.thread;
    size_t first = (uintptr_t)address % 8;
    if (ISO_UNLIKELY(!thread || iso_race_caller.depth > 0 || iso_race_polled.base ||
                     !is_set(&plain.is_running) || first + bytes > 8 || holds(flags, address)))
        return false;
    uint64_t *cells = iso_cells_find((uintptr_t)address);
    if (holds(plain.own[0], address) || holds(plain.own[1], address))
        return cells &&
               iso_cells_try_own(cells, ((1U << bytes) - 1) << first, writes, thread->load.bits,
                                 thread->store.bits, thread->epoch, site);
    return !cells && !is_set(&plain.has_threads) && !holds(plain.neighbours[0], address) &&
           !holds(plain.neighbours[1], address);
}

void isoheap_race_load(const void *address, size_t bytes, const void *site)
{
    if (ISO_UNLIKELY(!try_quickly(address, bytes, false, site)))
        isoheap_race_access(address, bytes, ISOHEAP_RACE_LOAD, site);
}

void isoheap_race_store(const void *address, size_t bytes, const void *site)
{
    if (ISO_UNLIKELY(!try_quickly(address, bytes, true, site)))
        isoheap_race_access(address, bytes, ISOHEAP_RACE_STORE, site);
}

void isoheap_race_forget(const void *address, size_t bytes, const void *site)
{
    if (!is_set(&plain.has_started))
        return;
    if (site && is_set(&plain.is_running) && is_programs_thread && iso_race_caller.depth == 0) {
        struct iso_forall_task *task = enter();
        iso_race_settle();
        check(address, bytes, traits_of(ISOHEAP_RACE_STORE, bytes), site, false);
        leave(task);
    }
    iso_shadow_forget(address, bytes);
}

void isoheap_race_pause(void)
{
    iso_race_enter();
}

void isoheap_race_resume(void)
{
    iso_race_leave();
}

int isoheap_race_follows_caller(void)
{
    return is_set(&plain.has_started) && is_programs_thread && iso_race_caller.depth == 0;
}

static void synchronise(void (*act)(int home, uint64_t object), uintptr_t object)
{
    if (!is_set(&plain.has_threads) || !isoheap_race_follows_caller())
        return;
    int cause = errno;
    struct iso_forall_task *task = enter();
    iso_race_settle();
    act(-1, object);
    leave(task);
    errno = cause;
}

void isoheap_race_release(uintptr_t object)
{
    synchronise(iso_race_release, object);
}

void isoheap_race_acquire(uintptr_t object)
{
    synchronise(iso_race_acquire, object);
}

static void synchronise_with_job(bool releases, uint64_t object)
{
    if (!is_set(&plain.is_running) || iso_race_caller.depth > 0 || iso_is_in_allgather)
        return;
    if (iso_is_in_signal_handler()) /* which may have interrupted the network's code */
        return;
    int cause = errno;
    struct iso_forall_task *task = enter();
    iso_race_settle();
    if (releases) {
        iso_race_release(0, OF_THE_JOB(object));
        iso_complete(iso_default_context()); /* so that the note arrives before anybody asks */
    } else {
        iso_race_acquire(0, OF_THE_JOB(object));
    }
    leave(task);
    errno = cause;
}

struct numbering {
    uintptr_t address;
    uint64_t number;
};

/* PEs map an object at different addresses, so its number comes from its place in the file. */
static void number_if_within(struct iso_mapping mapping, void *argument)
{
    struct numbering *object = argument;
    if (mapping.is_shared && object->address >= mapping.start && object->address < mapping.end)
        object->number =
            iso_mix(mapping.inode) + mapping.offset + (object->address - mapping.start);
}

uint64_t isoheap_race_number_in_job(const void *object)
{
    struct numbering numbering = {(uintptr_t)object};
    int cause = errno;
    if (isoheap_race_follows_caller())
        iso_mappings_visit(number_if_within, &numbering);
    errno = cause;
    return numbering.number;
}

void isoheap_race_release_to_job(uint64_t object)
{
    synchronise_with_job(true, object);
}

void isoheap_race_acquire_from_job(uint64_t object)
{
    synchronise_with_job(false, object);
}

int isoheap_race_create_thread(const void *creator)
{
    static const char *const others[] = {"/libisoheap.",  "/libpmix.",   "/libucs.",
                                         "/libopen-pal.", "/libfabric.", "/libmpi."};
    const char *module = iso_module_name(creator);
    for (size_t i = 0; module && i < ISO_COUNT(others); i++)
        if (strstr(module, others[i]))
            return false;
    set(&plain.has_threads, true);
    return true;
}

void isoheap_race_begin_thread(void)
{
    is_programs_thread = true;
}
