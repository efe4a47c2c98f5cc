/* One half of the long is the queue, and counts only on the lock's home PE. The other is each PE's
 * own node. A lock at rest is all zeros.
 *
 * The queue is the tail of an MCS list, which stores PEs as their number plus one. A few PEs that
 * share memory draw tickets from it instead: that hands over in half the time, but every waiter
 * polls the same word. */
#include "runtime/comm/lock.h"

#include <sched.h>
#include <stdio.h>

#include "base/log.h"
#include "base/os.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/threads.h"
#include "runtime/comm/wait.h"

#define QUEUED 0x80000000U /* this PE holds the lock or waits for it */
#define HELD 0x40000000U
#define SUCCESSOR 0x3fffffffU

/* Tickets use the queue's upper bytes, so that a small number left in a lock is recognised. */
#define MOST_TICKETS 8
#define TURN_SHIFT 16   /* the ticket that is being served */
#define LENGTH_SHIFT 24 /* how many are out */

_Static_assert(MOST_TICKETS < 1 << (LENGTH_SHIFT - TURN_SHIFT), "tickets that are out differ");

#define DRAIN_TIME (100 * ISO_US)

static bool is_strict;

void iso_locks_open(bool strict)
{
    is_strict = strict;
}

static struct iso_place node_in(struct iso_place lock)
{
    return iso_place_plus(lock, sizeof(uint32_t));
}

static iso_word32 *own_node(struct iso_place lock)
{
    return (iso_word32 *)iso_own(node_in(lock));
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

static int pe_in(struct iso_place lock, uint32_t word, int where)
{
    if (word > (uint32_t)iso_facts->n_pes || word == (uint32_t)iso_facts->pe + 1)
        corrupt(lock, word, where);
    return (int)word - 1;
}

static void describe(const void *subject, struct iso_wait_details *details)
{
    details->is_lock = true;
    details->lock = *(const struct iso_place *)subject;
    snprintf(details->text, sizeof details->text, "for the lock at %p",
             (void *)iso_own(details->lock));
}

static uint32_t wait_for_bits(struct iso_place lock, uint32_t bits)
{
    struct iso_wait wait = {.describe = describe, .subject = &lock};
    uint32_t node;
    while (!((node = __atomic_load_n(own_node(lock), __ATOMIC_ACQUIRE)) & bits))
        iso_wait_step(&wait);
    iso_wait_end(&wait);
    return node;
}

static void set_node_bits(int pe, struct iso_place lock, uint32_t bits)
{
    ISO_ASSERT(pe >= 0 && pe != iso_facts->pe);
    iso_atomic(iso_default_context(), pe, node_in(lock),
               &(struct iso_atomic){ISO_ATOMIC_OR, sizeof bits, bits, 0}, NULL, ISO_RMA_UNTRACKED);
}

/* False if another thread of this PE, or the caller itself, is using the node. */
static bool claim_node(struct iso_place lock)
{
    /* The other half means nothing away from home, so the queue would never notice. */
    if (is_strict && home_of(lock) != iso_facts->pe && *(iso_word32 *)iso_own(lock) != 0)
        corrupt(lock, *(iso_word32 *)iso_own(lock), iso_facts->pe);
    uint32_t node = __sync_val_compare_and_swap(own_node(lock), 0, QUEUED);
    if (node != 0 && (!(node & QUEUED) || (node & SUCCESSOR) > (uint32_t)iso_facts->n_pes))
        corrupt(lock, node, iso_facts->pe);
    return node == 0;
}

static _Noreturn void already_held(struct iso_place lock)
{
    iso_fatal("this PE already holds the lock at %p, or waits for it; locks are not recursive, "
              "and belong to a PE rather than a thread",
              (void *)iso_own(lock));
}

/* The standard does not allow a second thread to ask, but waiting its turn is what it wants. */
static ISO_COLD void wait_for_node(struct iso_place lock)
{
    if (is_strict || iso_threads_level() < SHMEM_THREAD_MULTIPLE)
        already_held(lock);
    struct iso_wait wait = {.describe = describe, .subject = &lock};
    while (!claim_node(lock)) {
        if (wait.reported_at && iso_threads_count() <= 1 && *own_node(lock) != 0)
            already_held(lock);
        iso_wait_step(&wait);
    }
    iso_wait_end(&wait);
}

/* Where PEs take turns on the cores, a queue that never empties makes every handover wait for the
 * scheduler. So a PE that has just had its turn gives the others a moment before it joins again. */
static ISO_THREAD_LOCAL bool handed_over;

static void let_queue_drain(int home, struct iso_place lock)
{
    const iso_word32 *tail = (const iso_word32 *)iso_mapped(home, lock);
    for (uint64_t end = iso_now() + DRAIN_TIME;
         tail && __atomic_load_n(tail, __ATOMIC_RELAXED) != 0 && iso_now() < end;)
        sched_yield();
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

static void draw_ticket(struct iso_place lock, int home)
{
    iso_word32 *word = ticket_word(lock, home);
    uint32_t queue = __atomic_fetch_add(word, 1U << LENGTH_SHIFT, __ATOMIC_ACQ_REL);
    if (queue != 0) {
        check_tickets(lock, queue, home);
        uint8_t ticket = (uint8_t)((queue >> TURN_SHIFT) + (queue >> LENGTH_SHIFT));
        struct iso_wait wait = {.describe = describe, .subject = &lock};
        do
            iso_wait_step(&wait);
        while ((uint8_t)(__atomic_load_n(word, __ATOMIC_ACQUIRE) >> TURN_SHIFT) != ticket);
        iso_wait_end(&wait);
    }
    __atomic_store_n(own_node(lock), QUEUED | HELD, __ATOMIC_RELEASE);
}

/* Returns whether somebody was waiting. */
static bool serve_next_ticket(struct iso_place lock, int home)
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
    return next != 0;
}

static void join_list(struct iso_place lock, int home)
{
    uint32_t me = (uint32_t)iso_facts->pe + 1;
    ISO_ASSERT(me <= SUCCESSOR);
    uint32_t tail = iso_fetch32(iso_default_context(), home, lock, ISO_ATOMIC_SWAP, me, 0);
    if (tail == 0) {
        __atomic_fetch_or(own_node(lock), HELD, __ATOMIC_ACQ_REL);
        return;
    }
    set_node_bits(pe_in(lock, tail, home), lock, me);
    wait_for_bits(lock, HELD);
}

/* Returns whether somebody was waiting. */
static bool leave_list(struct iso_place lock, int home, uint32_t node)
{
    if (!(node & SUCCESSOR)) {
        uint32_t me = (uint32_t)iso_facts->pe + 1;
        uint32_t tail =
            iso_fetch32(iso_default_context(), home, lock, ISO_ATOMIC_COMPARE_SWAP, 0, me);
        if (tail == me)
            return false;
        if (tail == 0)
            corrupt(lock, tail, home);
        pe_in(lock, tail, home);
        node = wait_for_bits(lock, SUCCESSOR); /* somebody is joining, and about to say so */
    }
    set_node_bits(pe_in(lock, node & SUCCESSOR, iso_facts->pe), lock, HELD);
    return true;
}

void iso_lock_set(struct iso_place lock)
{
    int home = home_of(lock);
    if (iso_backoff_policy.oversubscribed && handed_over)
        let_queue_drain(home, lock);
    if (!claim_node(lock))
        wait_for_node(lock);
    if (uses_tickets())
        draw_ticket(lock, home);
    else
        join_list(lock, home);
}

bool iso_lock_try(struct iso_place lock)
{
    if (claim_node(lock)) {
        int home = home_of(lock);
        uint32_t alone = uses_tickets() ? 1U << LENGTH_SHIFT : (uint32_t)iso_facts->pe + 1;
        uint32_t queue =
            iso_fetch32(iso_default_context(), home, lock, ISO_ATOMIC_COMPARE_SWAP, alone, 0);
        if (queue == 0) {
            __atomic_fetch_or(own_node(lock), HELD, __ATOMIC_ACQ_REL);
            return true;
        }
        if (uses_tickets())
            check_tickets(lock, queue, home);
        else
            pe_in(lock, queue, home);
        __atomic_store_n(own_node(lock), 0, __ATOMIC_RELEASE);
    } else if (is_strict) {
        already_held(lock);
    }
    iso_wait_poll();
    return false;
}

void iso_lock_clear(struct iso_place lock)
{
    uint32_t node = __atomic_load_n(own_node(lock), __ATOMIC_ACQUIRE);
    if ((node & (QUEUED | HELD)) != (QUEUED | HELD))
        iso_fatal("this PE does not hold the lock at %p; only the PE that set a lock may clear it, "
                  "and only once",
                  (void *)iso_own(lock));
    iso_complete(iso_default_context()); /* the atomics below release the stores */
    int home = home_of(lock);
    handed_over = uses_tickets() ? serve_next_ticket(lock, home) : leave_list(lock, home, node);
    __atomic_store_n(own_node(lock), 0, __ATOMIC_RELEASE);
}

int iso_lock_holder(struct iso_place lock)
{
    for (int pe = 0; pe < iso_facts->n_pes; pe++)
        if ((lock.region < ISO_REGION_GLOBALS || iso_runs_my_program(pe)) &&
            (iso_fetch32(iso_default_context(), pe, node_in(lock), ISO_ATOMIC_FETCH, 0, 0) & HELD))
            return pe;
    return -1;
}
