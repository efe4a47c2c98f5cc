/* A lock's first 4 bytes are the queue, and count only on the lock's home PE. Each PE also has a
 * node of 4 bytes: the other half of a C lock; the same bytes of a Fortran lock, or at its home a
 * spare node. A lock at rest is all zeros.
 *
 * The queue is the tail of an MCS list. A link in that list says where its node is, so C and
 * Fortran PEs can queue for one lock. A few PEs that share memory draw tickets from the queue
 * instead: that hands over in half the time, but every waiter polls the same word. */
#include "runtime/comm/lock.h"

#include <stdio.h>

#include "base/log.h"
#include "base/os.h"
#include "runtime/comm/lock_cycle.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/spare_nodes.h"
#include "runtime/comm/threads.h"
#include "runtime/comm/wait.h"

#define QUEUED 0x80000000U /* this PE holds the lock or waits for it */
#define HELD 0x40000000U
#define SUCCESSOR 0x3fffffffU /* a link */

/* A link is one of these kinds, and a number: that of the PE plus one, or of the spare node. */
#define IN_SECOND_HALF 0U
#define IN_FIRST_HALF 0x10000000U
#define SPARE 0x20000000U
#define NUMBER 0x0fffffffU

/* Tickets use the queue's upper bytes, so that a small number left in a lock is recognised. */
#define MOST_TICKETS 8
#define TURN_SHIFT 16   /* the ticket that is being served */
#define LENGTH_SHIFT 24 /* how many are out */

_Static_assert(MOST_TICKETS < 1 << (LENGTH_SHIFT - TURN_SHIFT), "tickets that are out differ");

/* A thread that sets its lock again may be relying on another to clear it. */
#define HANDOVER_TIME (3 * ISO_SECOND)

static bool is_strict;

/* Which thread or task last asked for a lock, by a hash of its place. */
static struct {
    _Alignas(ISO_CACHE_LINE) uintptr_t mark;
} askers[16];

static ISO_THREAD_LOCAL char this_thread;
static ISO_THREAD_LOCAL int
    locks_held; /* that this thread has set, less those that it has cleared */

/* How many of this thread's tasks want a lock that another has, likewise. */
static ISO_THREAD_LOCAL unsigned rivals[ISO_COUNT(askers)];

static size_t hash_of(struct iso_place lock)
{
    return lock.offset / sizeof(long) % ISO_COUNT(askers);
}

static uintptr_t *asker_of(struct iso_place lock)
{
    return &askers[hash_of(lock)].mark;
}

static uintptr_t mark_of(const void *asker, struct iso_place lock)
{
    return (uintptr_t)asker + (iso_place_number(lock) << 24);
}

static uintptr_t own_mark(struct iso_place lock)
{
    return mark_of(iso_forall_task ? (const void *)iso_forall_task : &this_thread, lock);
}

/* A task waits for the thread's other tasks, but not for itself or for its loops' callers. */
static bool is_held_by_caller(struct iso_place lock)
{
    uintptr_t mark = __atomic_load_n(asker_of(lock), __ATOMIC_RELAXED);
    return mark == mark_of(&this_thread, lock) || iso_forall_is_within(mark - mark_of(NULL, lock));
}

void iso_locks_open(bool strict)
{
    is_strict = strict;
}

/* This PE's part in a lock. Functions that wait take a copy, so that it stays in registers
 * otherwise: stores before an atomic instruction delay it. */
struct entry {
    struct iso_place lock;
    size_t width;
    int home;
    uint32_t link;
    iso_word32 *node;
    uint32_t blocker; /* as in a wait's details; IN_TURN if it has a ticket */
};

#define IN_TURN UINT32_MAX

static bool is_link(uint32_t word)
{
    uint32_t kind = word & ~NUMBER;
    uint32_t number = word & NUMBER;
    if (kind == SPARE)
        return number < ISO_SPARE_NODES;
    return kind < SPARE && number > 0 && number <= (uint32_t)iso_facts->n_pes;
}

static struct iso_place node_of(struct iso_place lock, uint32_t link)
{
    if (link & SPARE)
        return iso_spare_node_place(link & NUMBER);
    return iso_place_plus(lock, link & IN_FIRST_HALF ? 0 : sizeof(uint32_t));
}

static uint32_t link_in_lock(size_t width, int pe)
{
    ISO_ASSERT((uint32_t)pe < NUMBER);
    return (width == sizeof(long) ? IN_SECOND_HALF : IN_FIRST_HALF) | ((uint32_t)pe + 1);
}

/* From the offset, which is the same everywhere, as the address need not be. */
static int home_of(struct iso_place lock)
{
    if (lock.region >= ISO_REGION_GLOBALS && !iso_facts->one_program) {
        int pe = 0;
        while (!iso_runs_my_program(pe))
            pe++;
        return pe;
    }
    return (int)((uint32_t)(lock.offset / sizeof(long)) % (uint32_t)iso_facts->n_pes);
}

static _Noreturn void corrupt(struct iso_place lock, uint32_t found, int pe)
{
    iso_fatal("the lock at %p holds 0x%x on PE %d, which no lock routine wrote; set it to 0 on "
              "every PE before its first use, and leave it alone afterwards",
              (void *)iso_own(lock), found, pe);
}

static _Noreturn void not_held(struct iso_place lock)
{
    iso_fatal("this PE does not hold the lock at %p; only the PE that set a lock may clear it, and "
              "only once",
              (void *)iso_own(lock));
}

static uint32_t narrow_link(struct iso_place lock, int home, bool joining)
{
    if (home != iso_facts->pe)
        return link_in_lock(sizeof(uint32_t), iso_facts->pe);
    uint32_t number = joining ? iso_spare_node_borrow(lock) : iso_spare_node_find(lock);
    if (number == ISO_SPARE_NODES)
        not_held(lock);
    return SPARE | number;
}

/* An entry that is `joining` the queue is paired with entry_end, once it has left again. */
static inline __attribute__((always_inline)) struct entry entry_for(struct iso_place lock,
                                                                    size_t width, bool joining)
{
    int home = home_of(lock);
    if (ISO_LIKELY(width == sizeof(long)))
        return (struct entry){lock, width, home, link_in_lock(width, iso_facts->pe),
                              (iso_word32 *)iso_own(lock) + 1};
    uint32_t link = narrow_link(lock, home, joining);
    return (struct entry){lock, width, home, link, (iso_word32 *)iso_own(node_of(lock, link))};
}

static void entry_end(const struct entry *entry)
{
    if (entry->link & SPARE)
        iso_spare_node_give_back(entry->link & NUMBER);
}

/* Checks a link that was found on the PE `where`, and returns the PE that it leads to. */
static inline int pe_in(const struct entry *entry, uint32_t link, int where)
{
    int pe = link & SPARE ? entry->home : (int)(link & NUMBER) - 1;
    if (!is_link(link) || pe == iso_facts->pe)
        corrupt(entry->lock, link, where);
    return pe;
}

static void describe(const void *subject, struct iso_wait_details *details)
{
    const struct entry *entry = subject;
    details->lock_width = (uint32_t)entry->width;
    details->lock = entry->lock;
    details->blocker = entry->blocker == IN_TURN
                           ? (uint32_t)(iso_lock_holder(entry->lock, entry->width) + 1)
                           : entry->blocker;
    details->holds_lock = locks_held > 0;
    details->object = iso_own(details->lock);
    snprintf(details->text, sizeof details->text, "for the lock at %p", details->object);
}

static void step_in_queue(struct iso_wait *wait, uint64_t *next_look)
{
    if (ISO_UNLIKELY(wait->reported_at) && locks_held > 0)
        iso_lock_cycle_look(wait->backoff.waited, next_look);
    iso_wait_step(wait);
}

static uint32_t wait_for_bits(struct entry entry, uint32_t bits)
{
    struct iso_wait wait = {.describe = describe, .subject = &entry};
    uint32_t node;
    for (uint64_t next_look = 0; !((node = __atomic_load_n(entry.node, __ATOMIC_ACQUIRE)) & bits);)
        step_in_queue(&wait, &next_look);
    iso_wait_end(&wait);
    return node;
}

static inline void set_node_bits(const struct entry *entry, uint32_t link, int where, uint32_t bits)
{
    int pe = pe_in(entry, link, where);
    iso_atomic(iso_default_context(), pe, node_of(entry->lock, link),
               &(struct iso_atomic){ISO_ATOMIC_OR, sizeof bits, bits, 0}, NULL, ISO_RMA_UNTRACKED);
}

/* False if another thread of this PE, or the caller itself, is using the node. */
static inline bool claim_node(const struct entry *entry)
{
    struct iso_place lock = entry->lock;
    /* The other half means nothing away from home, so the queue would never notice. */
    if (is_strict && entry->width == sizeof(long) && entry->home != iso_facts->pe &&
        *(iso_word32 *)iso_own(lock) != 0)
        corrupt(lock, *(iso_word32 *)iso_own(lock), iso_facts->pe);
    uint32_t node = __sync_val_compare_and_swap(entry->node, 0, QUEUED);
    if (node != 0 && (!(node & QUEUED) || ((node & SUCCESSOR) && !is_link(node & SUCCESSOR))))
        corrupt(lock, node, iso_facts->pe);
    if (node == 0)
        __atomic_store_n(asker_of(lock), own_mark(lock), __ATOMIC_RELAXED);
    return node == 0;
}

static inline void free_node(const struct entry *entry)
{
    __atomic_store_n(asker_of(entry->lock), 0, __ATOMIC_RELAXED);
    __atomic_store_n(entry->node, 0, __ATOMIC_RELEASE);
}

static _Noreturn void already_held(struct iso_place lock)
{
    iso_fatal("this PE already holds the lock at %p, or waits for it; locks are not recursive, "
              "and belong to a PE rather than a thread",
              (void *)iso_own(lock));
}

/* The standard does not allow a second thread to ask, but waiting its turn is what it wants. */
static ISO_COLD void wait_for_node(struct entry entry)
{
    if (iso_forall_task ? is_held_by_caller(entry.lock)
                        : is_strict || iso_threads_level() < SHMEM_THREAD_MULTIPLE)
        already_held(entry.lock);
    struct iso_wait wait = {.describe = describe, .subject = &entry};
    rivals[hash_of(entry.lock)]++;
    while (!claim_node(&entry)) {
        if (wait.reported_at && iso_threads_count() <= 1 && *entry.node != 0)
            already_held(entry.lock);
        if (wait.backoff.waited > HANDOVER_TIME &&
            __atomic_load_n(asker_of(entry.lock), __ATOMIC_RELAXED) == own_mark(entry.lock))
            already_held(entry.lock);
        iso_wait_step(&wait);
    }
    rivals[hash_of(entry.lock)]--;
    iso_wait_end(&wait);
}

static bool uses_tickets(void)
{
    return !iso_facts->networked && iso_facts->n_pes <= MOST_TICKETS;
}

static void check_tickets(struct iso_place lock, uint32_t queue, int home)
{
    uint32_t length = queue >> LENGTH_SHIFT;
    if (queue % (1U << TURN_SHIFT) != 0 || length == 0 || length > (uint32_t)iso_facts->n_pes)
        corrupt(lock, queue, home);
}

static iso_word32 *ticket_word(struct iso_place lock, int home)
{
    iso_word32 *word = (iso_word32 *)iso_mapped(home, lock);
    ISO_ASSERT(uses_tickets() && word);
    return word;
}

static void wait_for_turn(struct entry entry, const iso_word32 *word, uint32_t queue)
{
    check_tickets(entry.lock, queue, entry.home);
    uint8_t ticket = (uint8_t)((queue >> TURN_SHIFT) + (queue >> LENGTH_SHIFT));
    struct iso_wait wait = {.describe = describe, .subject = &entry};
    uint64_t next_look = 0;
    entry.blocker = IN_TURN;
    do
        step_in_queue(&wait, &next_look);
    while ((uint8_t)(__atomic_load_n(word, __ATOMIC_ACQUIRE) >> TURN_SHIFT) != ticket);
    iso_wait_end(&wait);
}

static void draw_ticket(const struct entry *entry)
{
    iso_word32 *word = ticket_word(entry->lock, entry->home);
    uint32_t queue = __atomic_fetch_add(word, 1U << LENGTH_SHIFT, __ATOMIC_ACQ_REL);
    if (queue != 0)
        wait_for_turn(*entry, word, queue);
    __atomic_store_n(entry->node, QUEUED | HELD, __ATOMIC_RELEASE);
}

static void serve_next_ticket(struct iso_place lock, int home)
{
    iso_word32 *word = ticket_word(lock, home);
    uint32_t queue = 1U << LENGTH_SHIFT; /* a guess: reading first could cost a second cache miss */
    uint32_t next = 0;
    while (!__atomic_compare_exchange_n(word, &queue, next, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_RELAXED)) {
        check_tickets(lock, queue, home);
        uint32_t waiting = (queue >> LENGTH_SHIFT) - 1;
        uint32_t turn = (uint8_t)((queue >> TURN_SHIFT) + 1);
        next = waiting ? waiting << LENGTH_SHIFT | turn << TURN_SHIFT : 0;
    }
}

static void join_list(const struct entry *entry)
{
    uint32_t tail = iso_fetch32(iso_default_context(), entry->home, entry->lock, ISO_ATOMIC_SWAP,
                                entry->link, 0);
    if (tail == 0) {
        __atomic_fetch_or(entry->node, HELD, __ATOMIC_ACQ_REL);
        return;
    }
    set_node_bits(entry, tail, entry->home, entry->link);
    struct entry queued = *entry;
    queued.blocker = (uint32_t)pe_in(entry, tail, entry->home) + 1;
    wait_for_bits(queued, HELD);
}

static void leave_list(const struct entry *entry, uint32_t node)
{
    if (!(node & SUCCESSOR)) {
        uint32_t tail = iso_fetch32(iso_default_context(), entry->home, entry->lock,
                                    ISO_ATOMIC_COMPARE_SWAP, 0, entry->link);
        if (tail == entry->link)
            return;
        pe_in(entry, tail, entry->home);
        node = wait_for_bits(*entry, SUCCESSOR); /* somebody is joining, and about to say so */
    }
    set_node_bits(entry, node & SUCCESSOR, iso_facts->pe, HELD);
}

void iso_lock_set(struct iso_place lock, size_t width)
{
    struct entry entry = entry_for(lock, width, true);
    if (!claim_node(&entry))
        wait_for_node(entry);
    if (uses_tickets())
        draw_ticket(&entry);
    else
        join_list(&entry);
    locks_held++;
}

bool iso_lock_try(struct iso_place lock, size_t width)
{
    struct entry entry = entry_for(lock, width, true);
    if (claim_node(&entry)) {
        uint32_t alone = uses_tickets() ? 1U << LENGTH_SHIFT : entry.link;
        uint32_t queue =
            iso_fetch32(iso_default_context(), entry.home, lock, ISO_ATOMIC_COMPARE_SWAP, alone, 0);
        if (queue == 0) {
            __atomic_fetch_or(entry.node, HELD, __ATOMIC_ACQ_REL);
            locks_held++;
            return true;
        }
        if (uses_tickets())
            check_tickets(lock, queue, entry.home);
        else
            pe_in(&entry, queue, entry.home);
        free_node(&entry);
    } else if (is_strict && (!iso_forall_task || is_held_by_caller(lock))) {
        already_held(lock);
    }
    entry_end(&entry);
    rivals[hash_of(lock)]++;
    iso_wait_poll();
    rivals[hash_of(lock)]--;
    return false;
}

void iso_lock_clear(struct iso_place lock, size_t width)
{
    struct entry entry = entry_for(lock, width, false);
    uint32_t node = __atomic_load_n(entry.node, __ATOMIC_ACQUIRE);
    if ((node & (QUEUED | HELD)) != (QUEUED | HELD))
        not_held(lock);
    iso_complete(iso_default_context()); /* the atomics below release the stores */
    if (uses_tickets())
        serve_next_ticket(lock, entry.home);
    else
        leave_list(&entry, node);
    free_node(&entry);
    entry_end(&entry);
    locks_held--;
    /* An iteration that polls under a lock must let the others have it. */
    if (iso_forall_task && rivals[hash_of(lock)] > 0)
        iso_forall_take_turns(NULL);
    else
        iso_forall_count_atomic();
}

static uint32_t fetch(int pe, struct iso_place word)
{
    return iso_fetch32(iso_default_context(), pe, word, ISO_ATOMIC_FETCH, 0, 0);
}

int iso_lock_holder(struct iso_place lock, size_t width)
{
    int home = home_of(lock);
    bool has_spare = width < sizeof(long);
    for (int pe = 0; pe < iso_facts->n_pes; pe++)
        if (!(has_spare && pe == home) &&
            (lock.region < ISO_REGION_GLOBALS || iso_runs_my_program(pe)) &&
            (fetch(pe, node_of(lock, link_in_lock(width, pe))) & HELD))
            return pe;
    /* Only the home knows which spare node is the lock's, but nobody else is left to hold it. */
    return has_spare && fetch(home, lock) != 0 ? home : -1;
}
