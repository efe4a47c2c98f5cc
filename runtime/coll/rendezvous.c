/* Members form a hypercube, so a partner's number in the world differs from this PE's by a power of
 * two. A PE thus has few possible partners, whatever the sets, and an inbox for each. */
#include "runtime/coll/rendezvous.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/rma.h"

#define INBOX_LENGTH 16
#define MAX_PARTNERS 64

struct message {
    uint64_t key;
    union {
        uint64_t word; /* written last */
        struct {
            uint16_t number; /* in its inbox, from 1 */
            struct iso_slot_proposal proposal;
        };
    };
};

struct inbox {
    uint64_t taken;
    struct message messages[INBOX_LENGTH];
};

struct unread {
    struct unread *next;
    struct message message;
};

static struct iso_place inboxes;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct partner {
    uint64_t sent;
    uint64_t taken;        /* of those, when it was last asked */
    struct unread *unread; /* taken from its inbox here for other threads, oldest first */
} partners[MAX_PARTNERS];

static size_t index_of(int sender, int receiver)
{
    size_t distance = (size_t)abs(sender - receiver);
    ISO_ASSERT(iso_is_power_of_two(distance));
    return 2 * (size_t)iso_log2(distance) + (sender > receiver);
}

static struct partner *partner_of(int pe)
{
    return &partners[index_of(pe, iso_facts->pe)];
}

static struct iso_place inbox_of(int sender, int receiver)
{
    return iso_place_plus(inboxes, index_of(sender, receiver) * sizeof(struct inbox));
}

static void describe(const void *subject, struct iso_wait_details *details)
{
    const struct iso_absent_member *absent = subject;
    snprintf(details->text, sizeof details->text,
             "for PE %d to join the active set with start %d, stride %d and size %d", absent->pe,
             absent->members->start, absent->members->stride, absent->members->size);
}

struct iso_wait iso_wait_for_member(const struct iso_absent_member *absent)
{
    return (struct iso_wait){.describe = describe, .subject = absent};
}

/* Moves what has come from the PE to the end of its list. The caller has the lock. */
static void empty_inbox(int pe)
{
    struct inbox *inbox = (struct inbox *)iso_own(inbox_of(pe, iso_facts->pe));
    struct unread **last = &partner_of(pe)->unread;
    for (;;) {
        const struct message *next = &inbox->messages[inbox->taken % INBOX_LENGTH];
        struct message message = {.word = __atomic_load_n(&next->word, __ATOMIC_ACQUIRE)};
        if (message.number != (uint16_t)(inbox->taken + 1))
            return;
        message.key = __atomic_load_n(&next->key, __ATOMIC_RELAXED);
        while (*last)
            last = &(*last)->next;
        if (!(*last = malloc(sizeof **last)))
            iso_fatal("malloc has no memory for a message about an active set");
        **last = (struct unread){NULL, message};
        __atomic_store_n(&inbox->taken, inbox->taken + 1, __ATOMIC_RELEASE);
    }
}

static struct unread *take(int pe, uint64_t key)
{
    pthread_mutex_lock(&lock);
    empty_inbox(pe);
    struct unread **link = &partner_of(pe)->unread;
    while (*link && (*link)->message.key != key)
        link = &(*link)->next;
    struct unread *found = *link;
    if (found)
        *link = found->next;
    pthread_mutex_unlock(&lock);
    return found;
}

static struct iso_slot_proposal receive(const struct iso_rendezvous *rendezvous, int index)
{
    struct iso_absent_member sender = {&rendezvous->members,
                                       iso_member(&rendezvous->members, index)};
    struct iso_wait wait = iso_wait_for_member(&sender);
    struct unread *found;
    while (!(found = take(sender.pe, rendezvous->key)))
        iso_wait_step(&wait);
    iso_wait_end(&wait);
    struct iso_slot_proposal proposal = found->message.proposal;
    free(found);
    return proposal;
}

/* Returns the number of a message for which the PE has room, or 0. Empties this PE's inbox too,
 * since the other may be waiting for room there. */
static uint64_t reserve(int pe, uint64_t taken)
{
    struct partner *partner = partner_of(pe);
    pthread_mutex_lock(&lock);
    empty_inbox(pe);
    partner->taken = iso_max(partner->taken, taken);
    uint64_t number = partner->sent - partner->taken < INBOX_LENGTH ? ++partner->sent : 0;
    pthread_mutex_unlock(&lock);
    return number;
}

static void send(const struct iso_rendezvous *rendezvous, int index,
                 struct iso_slot_proposal proposal)
{
    struct iso_absent_member receiver = {&rendezvous->members,
                                         iso_member(&rendezvous->members, index)};
    struct iso_place inbox = inbox_of(iso_facts->pe, receiver.pe);
    struct iso_wait wait = iso_wait_for_member(&receiver);
    wait.polls_remotely = true;
    uint64_t number;
    for (uint64_t taken = 0, tries = 0; !(number = reserve(receiver.pe, taken)); tries++) {
        if (tries > 0)
            iso_wait_step(&wait);
        iso_get(iso_default_context(), receiver.pe, &taken, inbox, sizeof taken, 0);
    }
    iso_wait_end(&wait);

    struct message message = {.key = rendezvous->key};
    message.number = (uint16_t)number;
    message.proposal = proposal;
    struct iso_place place = iso_place_plus(
        inbox, offsetof(struct inbox, messages) + (number - 1) % INBOX_LENGTH * sizeof message);
    iso_put_signal(iso_default_context(), receiver.pe, place, &message.key, sizeof message.key,
                   iso_place_plus(place, offsetof(struct message, word)),
                   &(struct iso_atomic){ISO_ATOMIC_SET, sizeof message.word, message.word, 0},
                   ISO_RMA_UNTRACKED);
}

/* Recursive doubling. A member that is left over is folded into the corner below it. */
struct iso_slot_proposal iso_rendezvous_merge(void *argument, struct iso_slot_proposal mine)
{
    const struct iso_rendezvous *rendezvous = argument;
    int index = iso_member_index(&rendezvous->members, iso_facts->pe);
    int corners = 1 << iso_log2((size_t)rendezvous->members.size);
    int folded = index ^ corners;
    if (index >= corners) {
        send(rendezvous, folded, mine);
        return receive(rendezvous, folded);
    }
    if (folded < rendezvous->members.size)
        mine = iso_slot_proposal_merge(mine, receive(rendezvous, folded));
    for (int bit = 1; bit < corners; bit *= 2) {
        send(rendezvous, index ^ bit, mine);
        mine = iso_slot_proposal_merge(mine, receive(rendezvous, index ^ bit));
    }
    if (folded < rendezvous->members.size)
        send(rendezvous, folded, mine);
    return mine;
}

void iso_rendezvous_open(void)
{
    size_t count = 2 * ((size_t)iso_log2((size_t)iso_facts->n_pes) + 1);
    inboxes = iso_arena_reserve(count * sizeof(struct inbox));
}

void iso_rendezvous_close(void)
{
    for (struct partner *partner = partners; partner < partners + MAX_PARTNERS; partner++) {
        for (struct unread *unread; (unread = partner->unread); free(unread))
            partner->unread = unread->next;
        *partner = (struct partner){0};
    }
}
