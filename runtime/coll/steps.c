#include "runtime/coll/steps.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "runtime/coll/journal.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/wait.h"

struct awaited {
    const struct iso_team *team;
    int pe;
};

static void describe(const void *subject, struct iso_wait_details *details)
{
    const struct awaited *awaited = subject;
    iso_describe_awaited(details->text, sizeof details->text, awaited->team, awaited->pe);
}

void iso_await(const struct iso_team *team, const uint64_t *counter, uint64_t wanted, int pe,
               bool is_unconfirmed)
{
    struct awaited awaited = {team, pe};
    struct iso_wait wait = {describe, &awaited, team == iso_world() ? team->calls + 1 : 0,
                            .flushed = false};
    uint64_t next_audit = is_unconfirmed ? ISO_AUDIT_EVERY : ISO_FOREVER;
    while (__atomic_load_n(counter, __ATOMIC_ACQUIRE) < wanted) {
        iso_wait_step(&wait);
        if (ISO_UNLIKELY(wait.backoff.waited >= next_audit)) {
            iso_journal_audit(team, pe);
            next_audit = 2 * wait.backoff.waited;
        }
    }
    iso_wait_end(&wait);
}

void iso_step(const struct iso_operands *call, const struct iso_step *step)
{
    if (call->plan) {
        iso_plan_add(call->plan, step);
        return;
    }
    if (!iso_step_is_ready(step))
        iso_await(call->team, step->counter, step->wanted, step->pe, step->is_unconfirmed);
    if (step->act)
        step->act(call, step);
}

static void *required(void *memory, size_t bytes)
{
    if (!memory)
        iso_fatal("malloc has no memory for a buffer of %zu bytes", bytes);
    return memory;
}

void *iso_scratch(size_t bytes)
{
    return required(malloc(iso_max(bytes, 1)), bytes);
}

void iso_plan_add(struct iso_plan *plan, const struct iso_step *step)
{
    if (plan->count == plan->room) {
        plan->room = iso_max(4 * plan->room, 8);
        size_t bytes = plan->room * sizeof *step;
        plan->steps = required(realloc(plan->steps, bytes), bytes);
    }
    plan->steps[plan->count++] = *step;
}

void *iso_plan_buffer(struct iso_plan *plan, size_t bytes)
{
    void **link = (void **)iso_scratch(sizeof *link + ISO_CACHE_LINE + bytes);
    *link = plan->buffers;
    plan->buffers = (void *)link;
    return (void *)iso_round_up((uintptr_t)(link + 1), ISO_CACHE_LINE);
}

void iso_plan_free(struct iso_plan *plan)
{
    for (void *buffer = plan->buffers, *next; buffer; buffer = next) {
        next = *(void **)buffer;
        free(buffer);
    }
    free(plan->steps);
}

void iso_act_copy(const struct iso_operands *call, const struct iso_step *step)
{
    (void)call;
    iso_copy(step->to, step->from, step->bytes);
}

void iso_act_combine(const struct iso_operands *call, const struct iso_step *step)
{
    (void)call;
    step->sum.combine(step->to, step->to, step->sum.other, step->bytes / step->sum.width);
}

static void store(const struct iso_operands *call, const struct iso_step *step)
{
    (void)call;
    __atomic_store_n((uint64_t *)step->to, step->signal.value, __ATOMIC_RELEASE);
}

void iso_step_publish(const struct iso_operands *call, uint64_t *counter, uint64_t value)
{
    iso_step(call, &(struct iso_step){.act = store, .to = counter, .signal.value = value});
}

/* A value of 0 stands for adding one. */
static void send(const struct iso_operands *call, const struct iso_step *step)
{
    uint64_t value = step->signal.value;
    struct iso_atomic signal = {value ? ISO_ATOMIC_SET : ISO_ATOMIC_ADD, sizeof value,
                                value ? value : 1, 0};
    struct iso_place word = iso_slot_place(step->signal.word);
    if (!step->signal.second) {
        iso_put_signal(iso_context_of(call), step->pe, step->place, step->from, step->bytes, word,
                       &signal, ISO_RMA_UNTRACKED);
        return;
    }
    /* The short one leads, or the batch would be grown for it, with the long one copied again. */
    struct iso_piece pieces[] = {*step->signal.second, {step->place, step->from, step->bytes}};
    iso_put_pieces_signal(iso_context_of(call), step->pe, pieces, ISO_COUNT(pieces), word, &signal,
                          ISO_RMA_UNTRACKED);
}

void iso_step_send(const struct iso_operands *call, int pe, struct iso_place dest,
                   const void *source, size_t bytes, const uint64_t *counter, uint64_t value)
{
    iso_step(call, &(struct iso_step){.pe = pe,
                                      .act = send,
                                      .bytes = bytes,
                                      .from = source,
                                      .place = dest,
                                      .signal = {counter, value}});
}

void iso_step_send_both(const struct iso_operands *call, int pe, struct iso_piece first,
                        struct iso_piece second, const uint64_t *counter, uint64_t value)
{
    struct iso_piece *kept = iso_buffer(call, &second, sizeof second);
    *kept = second;
    iso_step(call, &(struct iso_step){.pe = pe,
                                      .act = send,
                                      .bytes = first.bytes,
                                      .from = first.source,
                                      .place = first.dest,
                                      .signal = {counter, value, kept}});
}

void iso_pair_send(const struct iso_operands *call, int pe, unsigned round, struct iso_place dest,
                   const void *source, size_t bytes)
{
    iso_step_send(call, pe, dest, source, bytes, &iso_own_slot(call->team)->signals[round], 0);
}

void iso_pair_wait(const struct iso_operands *call, int pe, unsigned round)
{
    struct iso_team *team = call->team;
    iso_step(call, &(struct iso_step){&iso_own_slot(team)->signals[round],
                                      ++team->signals_taken[round], pe});
}
