/* A collective is a sequence of steps, each of which may wait for one counter and then acts. An
 * algorithm names its steps in order. In a blocking call each is taken there and then. In a
 * non-blocking one it goes on a list, the plan, which tasks.c works through later. So an algorithm
 * may read its source and its team, but nothing that a step produces. */
#ifndef ISO_STEPS_H
#define ISO_STEPS_H

#include "runtime/coll/exchange.h"
#include "runtime/comm/context.h"

struct iso_plan {
    struct iso_context *context;
    struct iso_step *steps;
    size_t count;
    size_t room;
    void *buffers; /* a list, linked through their first words */
};

/* One PE's side of one collective call. */
struct iso_operands {
    struct iso_team *team;
    struct iso_plan *plan; /* NULL if the call blocks */
    struct iso_place dest; /* meaningless if there is no data */
    struct iso_place source;
    struct iso_tag tag; /* the caller gives `arrays`, and the algorithm the rest */
};

struct iso_step {
    const uint64_t *counter; /* NULL, or it must first reach `wanted` */
    uint64_t wanted;
    int pe;              /* that the step waits for or acts on; -1 for several */
    bool is_unconfirmed; /* nothing has shown that this PE is in the same call */

    /* May be NULL. It may wait for the network, but never for another PE's program. The other
     * fields are its arguments. */
    void (*act)(const struct iso_operands *call, const struct iso_step *step);
    size_t bytes;
    void *to;
    const void *from;
    struct iso_place place;
    union {
        struct iso_tag tag;
        struct iso_strides strides;
        struct {
            const uint64_t *word; /* in the own slot */
            uint64_t value;
            const struct iso_piece *second; /* more data, or NULL */
        } signal;
        struct {
            iso_combiner *combine;
            const void *other;
            size_t width;
            bool other_is_first;
        } sum;
    };
};

static inline struct iso_context *iso_context_of(const struct iso_operands *call)
{
    return call->plan ? call->plan->context : iso_default_context();
}

static inline bool iso_step_is_ready(const struct iso_step *step)
{
    return !step->counter || __atomic_load_n(step->counter, __ATOMIC_ACQUIRE) >= step->wanted;
}

/* Takes the step, or adds it to the plan. */
void iso_step(const struct iso_operands *call, const struct iso_step *step);

/* The waiting of a blocking step. */
void iso_await(const struct iso_team *team, const uint64_t *counter, uint64_t wanted, int pe,
               bool is_unconfirmed);

/* These end the job if memory runs out. A buffer is aligned to a cache line. */
void iso_plan_add(struct iso_plan *plan, const struct iso_step *step);
void *iso_plan_buffer(struct iso_plan *plan, size_t bytes);
void iso_plan_free(struct iso_plan *plan);
void *iso_scratch(size_t bytes); /* from malloc */

/* A buffer that lasts as long as the steps do: the caller's own, if the call blocks. */
static inline void *iso_buffer(const struct iso_operands *call, void *own, size_t bytes)
{
    return call->plan ? iso_plan_buffer(call->plan, bytes) : own;
}

/* For the two functions below, which a blocking call has no time to make steps of. */
void iso_act_copy(const struct iso_operands *call, const struct iso_step *step);
void iso_act_combine(const struct iso_operands *call, const struct iso_step *step);

static inline void iso_step_copy(const struct iso_operands *call, void *to, const void *from,
                                 size_t bytes)
{
    if (bytes == 0 || to == from)
        return;
    if (call->plan)
        iso_plan_add(call->plan, &(struct iso_step){
                                     .act = iso_act_copy, .bytes = bytes, .to = to, .from = from});
    else
        iso_copy(to, from, bytes);
}

/* Combines `other` into `sum`, which is the first operand. */
static inline void iso_step_combine(const struct iso_operands *call,
                                    const struct iso_payload *payload, void *sum, const void *other)
{
    if (payload->bytes == 0)
        return;
    if (call->plan)
        iso_plan_add(call->plan, &(struct iso_step){.act = iso_act_combine,
                                                    .bytes = payload->bytes,
                                                    .to = sum,
                                                    .sum = {payload->combine, other,
                                                            payload->bytes / payload->count}});
    else
        payload->combine(sum, sum, other, payload->count);
}

/* Stores into a counter of the own slot, after which earlier stores are visible. */
void iso_step_publish(const struct iso_operands *call, uint64_t *counter, uint64_t value);

/* Puts data, which may be none, and then sets a counter that lies in the PE's slot where `counter`
 * lies in this one's. */
void iso_step_send(const struct iso_operands *call, int pe, struct iso_place dest,
                   const void *source, size_t bytes, const uint64_t *counter, uint64_t value);

/* iso_step_send with two pieces of data, to another node. Only the first may be long. */
void iso_step_send_both(const struct iso_operands *call, int pe, struct iso_piece first,
                        struct iso_piece second, const uint64_t *counter, uint64_t value);

/* iso_step_send with the next signal of a round, in which each PE has one partner; and the wait for
 * the partner's next. An exchange must open a call that uses them. */
void iso_pair_send(const struct iso_operands *call, int pe, unsigned round, struct iso_place dest,
                   const void *source, size_t bytes);
void iso_pair_wait(const struct iso_operands *call, int pe, unsigned round);

/* exchange.c: iso_exchange, iso_exchange_pieces, and a barrier of the members on this node, with
 * the call's tag. */
void iso_step_exchange(const struct iso_operands *call, const struct iso_payload *payload);
void iso_step_exchange_pieces(const struct iso_operands *call, void *buffer, size_t bytes);
void iso_step_node_barrier(const struct iso_operands *call);

/* More data for an exchange's messages between leaders. It may land before its receiver has called.
 * `take`, which may be NULL, adds the steps that use what the round's partner has sent. */
struct iso_attachment {
    struct iso_piece (*for_round)(const void *subject, unsigned round);
    void (*take)(const void *subject, unsigned round);
    const void *subject;
};

/* exchange.c: an exchange on several nodes, in two halves, between which the members of a node can
 * prepare the attachment. The first waits for nobody, and returns the tag for the second. */
struct iso_tag iso_step_begin_exchange(const struct iso_operands *call);
void iso_step_exchange_with(const struct iso_operands *call, struct iso_tag tag,
                            const struct iso_attachment *attachment);

#endif
