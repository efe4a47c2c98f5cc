/* Checks of the collectives. The team has all PEs in reverse, and the active set all in order. */
#include "elements.h"

#define LENGTH 4

/* Turns a rank into a PE, and a PE into a rank. */
static int flip(const struct routine *routine, int index)
{
    return routine->traits & HAS_TEAM ? npes - 1 - index : index;
}

static void run(const struct routine *routine, struct call *call, size_t count)
{
    call->count = count;
    shmem_barrier_all();
    routine->call(call);
    if (routine->traits & HAS_ANSWER)
        CHECK_EQUAL(call->answer, 0);
}

void check_broadcast(const struct routine *routine, struct call *call)
{
    store_samples(routine, call->source, me);
    call->root = npes - 1;
    run(routine, call, LENGTH);
    if (routine->traits & HAS_TEAM || me != call->root)
        for (size_t i = 0; i < LENGTH; i++)
            consume(routine, call->dest, i, sample(routine, flip(routine, call->root), i));
}

static size_t contributed(const struct routine *routine, int pe)
{
    return routine->operation == OP_COLLECT ? (size_t)pe + 1 : LENGTH;
}

void check_collect(const struct routine *routine, struct call *call)
{
    store_samples(routine, call->source, me);
    run(routine, call, contributed(routine, me));
    size_t at = 0;
    for (int rank = 0; rank < npes; rank++)
        for (size_t i = 0; i < contributed(routine, flip(routine, rank)); i++)
            consume(routine, call->dest, at++, sample(routine, flip(routine, rank), i));
}

void check_alltoall(const struct routine *routine, struct call *call)
{
    store_samples(routine, call->source, me);
    call->dst = routine->traits & HAS_DST ? 3 : 1;
    call->sst = routine->traits & HAS_DST ? 2 : 1;
    run(routine, call, LENGTH);
    size_t mine = (size_t)flip(routine, me);
    for (int rank = 0; rank < npes; rank++)
        for (size_t i = 0; i < LENGTH; i++)
            consume(routine, call->dest, ((size_t)rank * LENGTH + i) * call->dst,
                    sample(routine, flip(routine, rank), (mine * LENGTH + i) * call->sst));
}

static number combine(const struct routine *routine, number a, number b)
{
    int64_t x = (int64_t)creal(a), y = (int64_t)creal(b);
    switch (routine->operation) {
    case OP_AND:
        return (double)(x & y);
    case OP_OR:
        return (double)(x | y);
    case OP_XOR:
        return (double)(x ^ y);
    case OP_MAX:
        return less(routine, a, b) ? b : a;
    case OP_MIN:
        return less(routine, a, b) ? a : b;
    case OP_PROD:
        return a * b;
    default:
        return a + b;
    }
}

/* Small enough that the product of three fits a signed char. */
static number factor(const struct routine *routine, int pe, size_t index)
{
    static const int factors[] = {3, -2, 5, 3, 1, -4, -5};
    return typical(routine, factors[((size_t)pe + index) % COUNT(factors)]);
}

void check_reduce(const struct routine *routine, struct call *call)
{
    for (size_t i = 0; i < LENGTH; i++)
        store(routine, call->source, i, factor(routine, me, i));
    run(routine, call, LENGTH);
    int terms = routine->operation == OP_INSCAN   ? flip(routine, me) + 1
                : routine->operation == OP_EXSCAN ? flip(routine, me)
                                                  : npes;
    for (size_t i = 0; i < LENGTH; i++) {
        number result = 0;
        for (int rank = 0; rank < terms; rank++) {
            number value = factor(routine, flip(routine, rank), i);
            result = rank == 0 ? value : combine(routine, result, value);
        }
        consume(routine, call->dest, i, result);
    }
}

void check_sync(const struct routine *routine, struct call *call)
{
    *call->signal = 0;
    shmem_barrier_all();
    sleep_microseconds(2000L * me);
    shmem_uint64_atomic_inc(call->signal, 0);
    shmem_quiet();
    routine->call(call);
    if (routine->traits & HAS_ANSWER)
        CHECK_EQUAL(call->answer, 0);
    CHECK_EQUAL(shmem_uint64_atomic_fetch(call->signal, 0), npes);
    shmem_barrier_all();
}
