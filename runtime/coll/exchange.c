#include "runtime/coll/exchange.h"

#include <stdio.h>

#include "base/routine.h"
#include "runtime/coll/slot.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/wait.h"

/* Up to this many members on a node read each other directly, in one hop. More form a tree. */
#define RADIX 8

_Static_assert(sizeof(struct iso_cell) == 1024, "a cell wastes nothing");

struct awaited {
    const struct iso_team *team;
    int pe;
};

static void describe(const void *subject, struct iso_wait_details *details)
{
    const struct awaited *awaited = subject;
    snprintf(details->text, sizeof details->text, "for PE %d, in a collective of %d PEs",
             awaited->pe, awaited->team->members.size);
}

static struct iso_wait wait_for(const struct awaited *awaited)
{
    uint64_t world_call = awaited->team == iso_world() ? awaited->team->calls + 1 : 0;
    return (struct iso_wait){describe, awaited, world_call, .flushed = false};
}

/* A writer that had used the cell again would have overwritten what a reader waits for. */
static inline bool is_not_past(const struct iso_cell *cell, uint32_t step)
{
    return __atomic_load_n(&cell->step, __ATOMIC_RELAXED) != step + 2 || step + 2 == 0;
}

static inline void await_cell(const struct iso_team *team, const struct iso_cell *cell,
                              uint32_t step, struct iso_tag tag, int pe)
{
    if (__atomic_load_n(&cell->step, __ATOMIC_ACQUIRE) != step) {
        struct awaited awaited = {team, pe};
        struct iso_wait wait = wait_for(&awaited);
        do {
            ISO_ASSERT(is_not_past(cell, step));
            iso_wait_step(&wait);
        } while (__atomic_load_n(&cell->step, __ATOMIC_ACQUIRE) != step);
        iso_wait_end(&wait);
    }
    if (ISO_UNLIKELY(cell->tag.kind != tag.kind || cell->tag.arrays != tag.arrays ||
                     cell->tag.detail != tag.detail || cell->tag.amount != tag.amount))
        iso_report_mismatch(tag, cell->tag, pe);
}

static inline void publish(struct iso_cell *cell, uint32_t step, struct iso_tag tag,
                           const void *data, size_t bytes)
{
    ISO_ASSERT(bytes <= sizeof cell->payload);
    if (bytes > 0)
        iso_copy(cell->payload, data, bytes);
    cell->tag = tag;
    __atomic_store_n(&cell->step, step, __ATOMIC_RELEASE);
}

static inline __attribute__((always_inline)) void
exchange_directly(struct iso_team *team, struct iso_tag tag, const struct iso_payload *payload)
{
    uint32_t step = ++team->steps;
    publish(&iso_own_slot(team)->arrivals[step % 2], step, tag, payload->mine, payload->bytes);
    /* A reader may take the cell's line away, and the result may overwrite the original. */
    _Alignas(32) char own[ISO_EXCHANGE_BYTES];
    if (payload->bytes > 0)
        iso_copy(own, payload->mine, payload->bytes);
    for (int i = 0; i < team->local_size; i++)
        if (i != team->local_index)
            await_cell(team, &team->local_slots[i]->arrivals[step % 2], step, tag,
                       team->local_pes[i]);
    /* Everybody has finished with the other cell, so it can be taken back before it is needed. */
    __builtin_prefetch(&iso_own_slot(team)->arrivals[(step + 1) % 2], 1, 3);
    if (payload->bytes == 0)
        return;
    /* Starting from a copy makes even the padding of a long double the same everywhere. */
    for (int i = 0; i < team->local_size; i++) {
        const char *operand =
            i == team->local_index ? own : team->local_slots[i]->arrivals[step % 2].payload;
        if (i == 0)
            iso_copy(payload->result, operand, payload->bytes);
        else
            payload->combine(payload->result, payload->result, operand, payload->count);
    }
}

static void send_to_partner(struct iso_team *team, unsigned round, const struct iso_cell *sum,
                            size_t bytes)
{
    const struct iso_cell *box = &iso_own_slot(team)->mailboxes[round][team->leader_steps % 2];
    struct iso_atomic signal = {ISO_ATOMIC_SET, sizeof box->step, team->leader_steps, 0};
    size_t header = offsetof(struct iso_cell, payload) - offsetof(struct iso_cell, tag);
    iso_put_signal(iso_default_context(), iso_partner(team, round), iso_slot_place(&box->tag),
                   &sum->tag, header + bytes, iso_slot_place(&box->step), &signal,
                   ISO_RMA_UNTRACKED);
}

static char *receive_from_partner(struct iso_team *team, unsigned round, struct iso_tag tag)
{
    struct iso_cell *box = &iso_own_slot(team)->mailboxes[round][team->leader_steps % 2];
    await_cell(team, box, team->leader_steps, tag, iso_partner(team, round));
    return box->payload;
}

/* Both partners put the lower node's operand first, so both get the same bits. */
static void combine_with_partner(struct iso_team *team, unsigned round, struct iso_cell *sum,
                                 const struct iso_payload *payload)
{
    char *theirs = receive_from_partner(team, round, sum->tag);
    if (payload->bytes == 0)
        return;
    if (team->node_index & (1 << round)) {
        payload->combine(theirs, theirs, sum->payload, payload->count);
        memcpy(sum->payload, theirs, payload->bytes);
    } else {
        payload->combine(sum->payload, sum->payload, theirs, payload->count);
    }
}

/* Recursive doubling. */
static void exchange_among_leaders(struct iso_team *team, struct iso_cell *sum,
                                   const struct iso_payload *payload)
{
    ISO_ASSERT(team->local_index == 0);
    struct iso_cube cube = iso_cube_of(team);
    team->leader_steps++;
    if (cube.is_extra) {
        send_to_partner(team, cube.fold_round, sum, payload->bytes);
        memcpy(sum->payload, receive_from_partner(team, cube.fold_round, sum->tag), payload->bytes);
        return;
    }
    if (cube.fold_partner >= 0)
        combine_with_partner(team, cube.fold_round, sum, payload);
    for (unsigned round = 0; round < cube.fold_round; round++) {
        send_to_partner(team, round, sum, payload->bytes);
        combine_with_partner(team, round, sum, payload);
    }
    if (cube.fold_partner >= 0)
        send_to_partner(team, cube.fold_round, sum, payload->bytes);
}

static __attribute__((noinline)) void exchange_through_leader(struct iso_team *team,
                                                              struct iso_tag tag,
                                                              const struct iso_payload *payload,
                                                              bool all_nodes)
{
    uint32_t step = ++team->steps;
    struct iso_cell sum;
    memset(&sum, 0, offsetof(struct iso_cell, payload));
    publish(&sum, step, tag, payload->mine, payload->bytes);
    int first_child = team->local_index * RADIX + 1;
    for (int i = first_child; i < first_child + RADIX && i < team->local_size; i++) {
        const struct iso_cell *child = &team->local_slots[i]->arrivals[step % 2];
        await_cell(team, child, step, tag, team->local_pes[i]);
        if (payload->bytes > 0)
            payload->combine(sum.payload, sum.payload, child->payload, payload->count);
    }

    struct iso_cell *result = &team->local_slots[0]->results[step % 2];
    if (team->local_index == 0) {
        if (all_nodes && team->node_count > 1)
            exchange_among_leaders(team, &sum, payload);
        publish(result, step, tag, sum.payload, payload->bytes);
        result = &sum; /* a reader may take the other's line away */
    } else {
        publish(&iso_own_slot(team)->arrivals[step % 2], step, tag, sum.payload, payload->bytes);
        await_cell(team, result, step, tag, team->local_pes[0]);
    }
    if (payload->bytes > 0)
        memcpy(payload->result, result->payload, payload->bytes);
}

static const struct iso_payload nothing;

void iso_exchange(struct iso_team *team, struct iso_tag tag, const struct iso_payload *payload)
{
    tag.routine = iso_routine;
    if (team->node_count > 1 || team->local_size > RADIX)
        exchange_through_leader(team, tag, payload ? payload : &nothing, true);
    else if (payload)
        exchange_directly(team, tag, payload);
    else
        exchange_directly(team, tag, &nothing);
}

void iso_node_barrier(struct iso_team *team, struct iso_tag tag)
{
    tag.routine = iso_routine;
    if (team->local_size > RADIX)
        exchange_through_leader(team, tag, &nothing, false);
    else
        exchange_directly(team, tag, &nothing);
}

static void bitwise_or(void *out, const void *a, const void *b, size_t bytes)
{
#pragma omp simd
    for (size_t i = 0; i < bytes; i++)
        ((unsigned char *)out)[i] = ((const unsigned char *)a)[i] | ((const unsigned char *)b)[i];
}

void iso_exchange_pieces(struct iso_team *team, struct iso_tag tag, void *buffer, size_t bytes)
{
    iso_exchange(team, tag, &(struct iso_payload){buffer, buffer, bytes, bytes, bitwise_or});
}

void iso_pair_send(struct iso_team *team, unsigned round, struct iso_place dest, const void *source,
                   size_t bytes)
{
    struct iso_atomic signal = {ISO_ATOMIC_ADD, sizeof(uint64_t), 1, 0};
    iso_fence(iso_default_context());
    iso_put_signal(iso_default_context(), iso_partner(team, round), dest, source, bytes,
                   iso_slot_place(&iso_own_slot(team)->signals[round]), &signal, ISO_RMA_UNTRACKED);
}

void iso_pair_wait(struct iso_team *team, unsigned round)
{
    struct awaited awaited = {team, iso_partner(team, round)};
    struct iso_wait wait = wait_for(&awaited);
    uint64_t wanted = ++team->signals_taken[round];
    while (__atomic_load_n(&iso_own_slot(team)->signals[round], __ATOMIC_ACQUIRE) < wanted)
        iso_wait_step(&wait);
    iso_wait_end(&wait);
}
