#include "runtime/coll/exchange.h"

#include "base/routine.h"
#include "runtime/coll/journal.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/wait.h"

/* So that a blocking call, whose plan is known to be NULL, is left with no trace of one. */
#define SPECIALIZED static inline __attribute__((always_inline))

_Static_assert(sizeof(struct iso_cell) == 1024, "a cell wastes nothing");

/* A writer that had used the cell again would have overwritten what a reader waits for. */
static inline bool is_not_past(const struct iso_cell *cell, uint64_t step)
{
    return __atomic_load_n(&cell->step, __ATOMIC_RELAXED) == step;
}

static _Noreturn ISO_COLD void refuse(const struct iso_team *team, struct iso_tag mine,
                                      struct iso_tag theirs, int pe)
{
    if (!team->strict && mine.arrays != theirs.arrays) /* an earlier broadcast is to blame */
        iso_journal_audit(team, pe);
    iso_report_mismatch(mine, theirs, pe);
}

static inline void check_cell(const struct iso_team *team, const struct iso_cell *cell,
                              uint64_t step, struct iso_tag tag, int pe)
{
    ISO_ASSERT(is_not_past(cell, step));
    if (ISO_UNLIKELY(!iso_tags_agree(cell->tag, tag)))
        refuse(team, tag, cell->tag, pe);
}

static void act_check_cell(const struct iso_operands *call, const struct iso_step *step)
{
    check_cell(call->team, step->from, step->wanted, step->tag, step->pe);
}

SPECIALIZED void await_cell(const struct iso_operands *call, const struct iso_cell *cell,
                            uint64_t step, struct iso_tag tag, int pe)
{
    if (call->plan) {
        iso_plan_add(call->plan, &(struct iso_step){&cell->step, step, pe, .act = act_check_cell,
                                                    .from = cell, .tag = tag});
        return;
    }
    if (__atomic_load_n(&cell->step, __ATOMIC_ACQUIRE) < step)
        iso_await(call->team, &cell->step, step, pe, false);
    check_cell(call->team, cell, step, tag, pe);
}

static inline void fill_cell(struct iso_cell *cell, uint64_t step, struct iso_tag tag,
                             const void *data, size_t bytes)
{
    ISO_ASSERT(bytes <= sizeof cell->payload);
    if (bytes > 0)
        iso_copy(cell->payload, data, bytes);
    cell->tag = tag;
    __atomic_store_n(&cell->step, step, __ATOMIC_RELEASE);
}

static void act_fill_cell(const struct iso_operands *call, const struct iso_step *step)
{
    (void)call;
    fill_cell(step->to, step->wanted, step->tag, step->from, step->bytes);
}

SPECIALIZED void publish(const struct iso_operands *call, struct iso_cell *cell, uint64_t step,
                         struct iso_tag tag, const void *data, size_t bytes)
{
    if (call->plan)
        iso_plan_add(call->plan, &(struct iso_step){.wanted = step,
                                                    .act = act_fill_cell,
                                                    .bytes = bytes,
                                                    .to = cell,
                                                    .from = data,
                                                    .tag = tag});
    else
        fill_cell(cell, step, tag, data, bytes);
}

/* Returns the tag for an exchange of the whole team, which vouches for the broadcasts since the
 * last, and after which their space is free. */
SPECIALIZED struct iso_tag begin_turn(const struct iso_operands *call)
{
    struct iso_tag tag = call->tag;
    iso_step_turn(call);
    if (ISO_UNLIKELY(call->team->unconfirmed.count > 0)) {
        tag.arrays ^= call->team->unconfirmed.digest;
        call->team->unconfirmed = (struct iso_unconfirmed){0};
    }
    return tag;
}

SPECIALIZED void exchange_directly(const struct iso_operands *call, struct iso_tag tag,
                                   const struct iso_payload *payload)
{
    struct iso_team *team = call->team;
    uint64_t step = ++team->steps;
    publish(call, &iso_own_slot(team)->arrivals[step % 2], step, tag, payload->mine,
            payload->bytes);
    /* A reader may take the cell's line away, and the result may overwrite the original. */
    _Alignas(32) char stack[ISO_EXCHANGE_BYTES];
    char *own = payload->bytes > 0 ? iso_buffer(call, stack, payload->bytes) : NULL;
    iso_step_copy(call, own, payload->mine, payload->bytes);
    for (int i = 0; i < team->local_size; i++)
        if (i != team->local_index)
            await_cell(call, &team->local_slots[i]->arrivals[step % 2], step, tag,
                       team->local_pes[i]);
    /* Everybody has finished with the other cell, so it can be taken back before it is needed. */
    if (!call->plan)
        __builtin_prefetch(&iso_own_slot(team)->arrivals[(step + 1) % 2], 1, 3);
    if (payload->bytes == 0)
        return;
    /* Starting from a copy makes even the padding of a long double the same everywhere. */
    for (int i = 0; i < team->local_size; i++) {
        const char *operand =
            i == team->local_index ? own : team->local_slots[i]->arrivals[step % 2].payload;
        if (i == 0)
            iso_step_copy(call, payload->result, operand, payload->bytes);
        else
            iso_step_combine(call, payload, payload->result, operand);
    }
}

/* A leader's part of an exchange. */
struct doubling {
    const struct iso_operands *call;
    const struct iso_payload *payload;
    struct iso_tag tag;
    struct iso_cell *sum;
    uint64_t step;
    const struct iso_attachment *attachment; /* may be NULL */
};

static struct iso_cell *mailbox(const struct doubling *doubling, unsigned round)
{
    return &iso_own_slot(doubling->call->team)->mailboxes[round][doubling->step % 2];
}

static void send_to_partner(const struct doubling *doubling, unsigned round)
{
    const struct iso_cell *box = mailbox(doubling, round);
    size_t header = offsetof(struct iso_cell, payload) - offsetof(struct iso_cell, tag);
    struct iso_piece cell = {iso_slot_place(&box->tag), &doubling->sum->tag,
                             header + doubling->payload->bytes};
    int partner = iso_partner(doubling->call->team, round);
    const struct iso_attachment *attachment = doubling->attachment;
    if (attachment)
        iso_step_send_both(doubling->call, partner,
                           attachment->for_round(attachment->subject, round), cell, &box->step,
                           doubling->step);
    else
        iso_step_send(doubling->call, partner, cell.dest, cell.source, cell.bytes, &box->step,
                      doubling->step);
}

static char *receive_from_partner(const struct doubling *doubling, unsigned round)
{
    struct iso_cell *box = mailbox(doubling, round);
    await_cell(doubling->call, box, doubling->step, doubling->tag,
               iso_partner(doubling->call->team, round));
    if (doubling->attachment && doubling->attachment->take)
        doubling->attachment->take(doubling->attachment->subject, round);
    return box->payload;
}

/* Both partners put the lower node's operand first, so both get the same bits. */
static void combine_with_partner(const struct doubling *doubling, unsigned round)
{
    const struct iso_operands *call = doubling->call;
    char *mine = doubling->sum->payload;
    char *theirs = receive_from_partner(doubling, round);
    if (call->team->node_index & (1 << round)) {
        iso_step_combine(call, doubling->payload, theirs, mine);
        iso_step_copy(call, mine, theirs, doubling->payload->bytes);
    } else {
        iso_step_combine(call, doubling->payload, mine, theirs);
    }
}

/* Recursive doubling. */
static void exchange_among_leaders(const struct doubling *doubling)
{
    struct iso_cube cube = iso_cube_of(doubling->call->team);
    if (cube.is_extra) {
        send_to_partner(doubling, cube.fold_round);
        iso_step_copy(doubling->call, doubling->sum->payload,
                      receive_from_partner(doubling, cube.fold_round), doubling->payload->bytes);
        return;
    }
    if (cube.fold_partner >= 0)
        combine_with_partner(doubling, cube.fold_round);
    for (unsigned round = 0; round < cube.fold_round; round++) {
        send_to_partner(doubling, round);
        combine_with_partner(doubling, round);
    }
    if (cube.fold_partner >= 0)
        send_to_partner(doubling, cube.fold_round);
}

/* Up the node's tree, among the leaders, and down again. */
static __attribute__((noinline)) void exchange_along_tree(const struct iso_operands *call,
                                                          struct iso_tag tag,
                                                          const struct iso_payload *payload,
                                                          bool all_nodes,
                                                          const struct iso_attachment *attachment)
{
    struct iso_team *team = call->team;
    struct iso_branch branch = team->tree.branches[team->local_index];
    struct iso_slot *own = iso_own_slot(team);
    uint64_t step = ++team->steps;
    struct iso_cell stack;
    struct iso_cell *sum =
        iso_buffer(call, &stack, offsetof(struct iso_cell, payload) + payload->bytes);
    memset(sum, 0, offsetof(struct iso_cell, payload));
    fill_cell(sum, step, tag, payload->mine, payload->bytes);
    for (int i = 0; i < branch.child_count; i++) {
        int child = team->tree.children[i];
        const struct iso_cell *cell = &team->local_slots[child]->arrivals[step % 2];
        await_cell(call, cell, step, tag, team->local_pes[child]);
        iso_step_combine(call, payload, sum->payload, cell->payload);
    }

    const struct iso_cell *result = sum;
    if (branch.parent >= 0) {
        publish(call, &own->arrivals[step % 2], step, tag, sum->payload, payload->bytes);
        result = &team->local_slots[branch.parent]->results[step % 2];
        await_cell(call, result, step, tag, team->local_pes[branch.parent]);
    } else if (all_nodes && team->node_count > 1) {
        if (!call->plan)
            iso_wait_begin_rounds();
        exchange_among_leaders(
            &(struct doubling){call, payload, tag, sum, ++team->leader_steps, attachment});
        if (!call->plan)
            iso_wait_end_rounds();
    }
    if (branch.child_count > 0)
        publish(call, &own->results[step % 2], step, tag, result->payload, payload->bytes);
    iso_step_copy(call, payload->result, result->payload, payload->bytes);
}

static const struct iso_payload nothing;

static bool takes_one_hop(const struct iso_team *team)
{
    return team->node_count == 1 && team->tree.is_flat;
}

void iso_step_exchange(const struct iso_operands *call, const struct iso_payload *payload)
{
    struct iso_tag tag = begin_turn(call);
    if (takes_one_hop(call->team))
        exchange_directly(call, tag, payload ? payload : &nothing);
    else
        exchange_along_tree(call, tag, payload ? payload : &nothing, true, NULL);
}

struct iso_tag iso_step_begin_exchange(const struct iso_operands *call)
{
    return begin_turn(call);
}

void iso_step_exchange_with(const struct iso_operands *call, struct iso_tag tag,
                            const struct iso_attachment *attachment)
{
    ISO_ASSERT(call->team->node_count > 1);
    exchange_along_tree(call, tag, &nothing, true, attachment);
}

void iso_exchange(struct iso_team *team, struct iso_tag tag, const struct iso_payload *payload)
{
    tag.routine = iso_routine;
    if (!takes_one_hop(team)) {
        iso_step_exchange(&(struct iso_operands){team, .tag = tag}, payload);
        return;
    }
    const struct iso_operands call = {team, .tag = tag};
    tag = begin_turn(&call);
    if (payload)
        exchange_directly(&call, tag, payload);
    else
        exchange_directly(&call, tag, &nothing);
}

void iso_step_node_barrier(const struct iso_operands *call)
{
    if (!call->team->tree.is_flat)
        exchange_along_tree(call, call->tag, &nothing, false, NULL);
    else if (call->team->local_size > 1)
        exchange_directly(call, call->tag, &nothing);
}

static void bitwise_or(void *out, const void *a, const void *b, size_t bytes)
{
#pragma omp simd
    for (size_t i = 0; i < bytes; i++)
        ((unsigned char *)out)[i] = ((const unsigned char *)a)[i] | ((const unsigned char *)b)[i];
}

void iso_step_exchange_pieces(const struct iso_operands *call, void *buffer, size_t bytes)
{
    iso_step_exchange(call, &(struct iso_payload){buffer, buffer, bytes, bytes, bitwise_or});
}

void iso_exchange_pieces(struct iso_team *team, struct iso_tag tag, void *buffer, size_t bytes)
{
    iso_exchange(team, tag, &(struct iso_payload){buffer, buffer, bytes, bytes, bitwise_or});
}
