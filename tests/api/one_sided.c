/* Checks of the puts, gets and atomics. Each PE aims at the next. */
#include "elements.h"

static void choose_shape(const struct routine *routine, struct call *call)
{
    call->count = routine->traits & HAS_COUNT ? 5 : 1;
    call->block = routine->traits & HAS_BLOCK ? 2 : 1;
    call->dst = routine->traits & HAS_DST ? 4 : 1;
    call->sst = routine->traits & HAS_DST ? 3 : 1;
}

static void consume_transfer(const struct routine *routine, const struct call *call, int origin)
{
    for (size_t i = 0; i < call->count; i++)
        for (size_t j = 0; j < call->block; j++)
            consume(routine, call->dest, i * call->dst + j,
                    sample(routine, origin, i * call->sst + j));
}

void check_put(const struct routine *routine, struct call *call)
{
    choose_shape(routine, call);
    store_samples(routine, call->source, me);
    store(routine, call->value, 0, sample(routine, me, 0));
    *call->signal = 10;
    call->signal_value = 7;
    call->signal_op = me % 2 ? SHMEM_SIGNAL_ADD : SHMEM_SIGNAL_SET;
    shmem_barrier_all();
    routine->call(call);
    shmem_ctx_quiet(call->ctx);
    shmem_sync_all();
    consume_transfer(routine, call, prev);
    CHECK_EQUAL(*call->signal, !(routine->traits & HAS_SIGNAL) ? 10 : prev % 2 ? 17 : 7);
}

void check_get(const struct routine *routine, struct call *call)
{
    choose_shape(routine, call);
    store_samples(routine, call->source, me);
    shmem_barrier_all();
    routine->call(call);
    if (routine->traits & IS_NBI)
        shmem_ctx_quiet(call->ctx);
    consume_transfer(routine, call, next);
    shmem_sync_all();
}

/* Operands differ by PE, share some bits, and reach past 32 bits where the element does. */
static number operand(const struct routine *routine, int value)
{
    bool wide = routine->element.kind != REAL && routine->element.size == 8;
    return typical(routine, value) * (wide ? 0x100000001 : 1);
}

static number initial(const struct routine *routine, int pe)
{
    return operand(routine, -0x35 - 0x100 * pe);
}

static number outcome(enum operation operation, number old, number value, bool matches)
{
    int64_t a = (int64_t)creal(old), b = (int64_t)creal(value);
    switch (operation) {
    case OP_SET:
        return value;
    case OP_COMPARE_SWAP:
        return matches ? value : old;
    case OP_INC:
        return old + 1;
    case OP_ADD:
        return old + value;
    case OP_AND:
        return (double)(a & b);
    case OP_OR:
        return (double)(a | b);
    case OP_XOR:
        return (double)(a ^ b);
    default:
        return old;
    }
}

static void check_one_atomic(const struct routine *routine, struct call *call, bool matches)
{
    store(routine, call->dest, 0, initial(routine, me));
    store(routine, call->value, 0, operand(routine, 0x5c + me));
    store(routine, call->cond, 0, initial(routine, matches ? next : npes));
    shmem_barrier_all();
    routine->call(call);
    if (routine->traits & IS_NBI)
        shmem_ctx_quiet(call->ctx);
    if (routine->traits & HAS_FETCH)
        consume(routine, call->fetch, 0, initial(routine, next));
    shmem_ctx_quiet(call->ctx);
    shmem_sync_all();
    consume(
        routine, call->dest, 0,
        outcome(routine->operation, initial(routine, me), operand(routine, 0x5c + prev), matches));
}

void check_atomic(const struct routine *routine, struct call *call)
{
    check_one_atomic(routine, call, true);
    if (routine->operation == OP_COMPARE_SWAP)
        check_one_atomic(routine, call, false);
}
