#include "runtime/inspect/race/mail.h"

#include <stdlib.h>

#include "base/os.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/wait.h"

#define RING_NOTES 2048
#define PATIENCE (5 * ISO_US) /* before waking the thread of a PE that may be about to read */
#define QUESTIONS 4           /* that a PE's threads can have open */

_Static_assert(sizeof(struct iso_note) == ISO_CACHE_LINE, "a note wastes nothing");

struct ring {
    _Alignas(ISO_CACHE_LINE) uint64_t written;
    _Alignas(ISO_CACHE_LINE) uint64_t read;
    _Alignas(ISO_CACHE_LINE) struct iso_note notes[RING_NOTES];
};

struct answer {
    uint64_t count; /* of entries, plus one; 0 until they are there */
    struct iso_clock_entry entries[];
};

static struct {
    struct iso_place bell;
    struct iso_place rings;
    struct iso_place answers;
    struct peer {
        uint64_t sent;
        uint64_t taken; /* of those, when it was last asked */
    } * peers;
    pthread_mutex_t askers[QUESTIONS];
    uint64_t tickets;
} mail;

/* A coarse clock always fits. */
static size_t answer_size(void)
{
    size_t entries = 2 * (size_t)ISO_CLOCK_THREADS * (size_t)iso_facts->n_pes;
    return sizeof(struct answer) + entries * sizeof(struct iso_clock_entry);
}

iso_status iso_mail_open(void)
{
    mail.bell = iso_arena_reserve(sizeof(uint32_t));
    mail.rings = iso_arena_reserve((size_t)iso_facts->n_pes * sizeof(struct ring));
    mail.answers = iso_arena_reserve(QUESTIONS * answer_size());
    mail.peers = calloc((size_t)iso_facts->n_pes, sizeof *mail.peers);
    return mail.peers ? ISO_OK : iso_fail("malloc has no memory for the race detector's rings");
}

void iso_mail_close(void)
{
    free(mail.peers);
    mail.peers = NULL;
}

static struct iso_place in_ring(int sender, size_t offset)
{
    return iso_place_plus(mail.rings, (size_t)sender * sizeof(struct ring) + offset);
}

uint32_t *iso_mail_bell(void)
{
    return (uint32_t *)iso_own(mail.bell);
}

static void ring_bell(int pe)
{
    uint32_t *bell = (uint32_t *)iso_mapped(pe, mail.bell);
    if (!bell)
        return;
    __atomic_fetch_add(bell, 1, __ATOMIC_RELEASE);
    iso_futex_wake(bell);
}

static void wait_for_room(int pe)
{
    struct peer *peer = &mail.peers[pe];
    struct iso_backoff backoff = {0};
    for (bool has_rung = false;; has_rung = true) {
        iso_get(iso_default_context(), pe, &peer->taken,
                in_ring(iso_facts->pe, offsetof(struct ring, read)), sizeof peer->taken, 0);
        if (peer->sent - peer->taken <= RING_NOTES / 2)
            return;
        if (!has_rung)
            ring_bell(pe);
        iso_backoff_step(&backoff);
    }
}

void iso_mail_send(int pe, const struct iso_note *note)
{
    struct peer *peer = &mail.peers[pe];
    if (peer->sent - peer->taken == RING_NOTES)
        wait_for_room(pe);
    size_t offset = offsetof(struct ring, notes) + peer->sent++ % RING_NOTES * sizeof *note;
    iso_put_signal(iso_default_context(), pe, in_ring(iso_facts->pe, offset), note, sizeof *note,
                   in_ring(iso_facts->pe, offsetof(struct ring, written)),
                   &(struct iso_atomic){ISO_ATOMIC_SET, sizeof peer->sent, peer->sent, 0},
                   ISO_RMA_MORE);
    if (iso_facts->networked)
        iso_fence(iso_default_context());
}

size_t iso_mail_count(int sender)
{
    const struct ring *ring = (const struct ring *)iso_own(in_ring(sender, 0));
    return __atomic_load_n(&ring->written, __ATOMIC_ACQUIRE) - ring->read;
}

const struct iso_note *iso_mail_peek(int sender, size_t ahead)
{
    const struct ring *ring = (const struct ring *)iso_own(in_ring(sender, 0));
    return &ring->notes[(ring->read + ahead) % RING_NOTES];
}

void iso_mail_pop(int sender)
{
    struct ring *ring = (struct ring *)iso_own(in_ring(sender, 0));
    __atomic_store_n(&ring->read, ring->read + 1, __ATOMIC_RELEASE);
}

static struct iso_place answer_for(uint64_t ticket)
{
    return iso_place_plus(mail.answers, ticket % QUESTIONS * answer_size());
}

uint64_t iso_mail_take_ticket(void)
{
    uint64_t ticket = __atomic_fetch_add(&mail.tickets, 1, __ATOMIC_RELAXED);
    pthread_mutex_lock(&mail.askers[ticket % QUESTIONS]);
    return ticket;
}

void iso_mail_await_answer(int pe, uint64_t ticket, struct iso_clock *clock,
                           void (*meanwhile)(void))
{
    struct answer *answer = (struct answer *)iso_own(answer_for(ticket));
    uint64_t ring_at = iso_now() + PATIENCE;
    iso_flush();
    for (struct iso_backoff backoff = {0}; !__atomic_load_n(&answer->count, __ATOMIC_ACQUIRE);) {
        if (ring_at && iso_now() >= ring_at) {
            ring_bell(pe);
            ring_at = 0;
        }
        meanwhile();
        iso_wait_poll();
        iso_backoff_step(&backoff);
    }
    clock->count = 0;
    iso_clock_append(clock, answer->entries, answer->count - 1);
    __atomic_store_n(&answer->count, 0, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&mail.askers[ticket % QUESTIONS]);
}

void iso_mail_answer(int pe, uint64_t ticket, struct iso_clock *clock)
{
    if (sizeof(struct answer) + clock->count * sizeof *clock->entries > answer_size())
        iso_clock_coarsen(clock);
    struct iso_place answer = answer_for(ticket);
    iso_put_signal(iso_default_context(), pe, iso_place_plus(answer, sizeof(struct answer)),
                   clock->entries, clock->count * sizeof *clock->entries, answer,
                   &(struct iso_atomic){ISO_ATOMIC_SET, sizeof(uint64_t), clock->count + 1, 0}, 0);
    iso_flush();
}
