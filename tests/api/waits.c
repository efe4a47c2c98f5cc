/* Checks of the waits and tests. */
#include "elements.h"

#define LENGTH 4

/* Element 0 is masked. Whether -2 is below 1 depends on the type's sign. */
static const int mask[LENGTH] = {1, 0, 0, 0};
static const int values[][LENGTH] = {
    {1, -2, 1, 3}, {5, 1, 1, 1}, {1, 3, 3, 3}, {3, -2, -2, -2}, {0, 0, 0, 0},
};
static const int vector[LENGTH] = {1, -2, 3, 1};

static bool satisfies(const struct routine *routine, int value, int cmp, int reference)
{
    bool below = less(routine, value, reference), above = less(routine, reference, value);
    if (cmp == SHMEM_CMP_EQ || cmp == SHMEM_CMP_NE)
        return (below || above) == (cmp == SHMEM_CMP_NE);
    if (cmp == SHMEM_CMP_LT || cmp == SHMEM_CMP_GE)
        return below == (cmp == SHMEM_CMP_LT);
    return above == (cmp == SHMEM_CMP_GT);
}

/* The set of satisfied elements, as bits. A routine for one element has element 1. */
static unsigned satisfied_set(const struct routine *routine, const int *row, int cmp)
{
    unsigned set = 0;
    for (int i = 1; i < (routine->operation == OP_NONE ? 2 : LENGTH); i++)
        if (satisfies(routine, row[i], cmp, vector[routine->traits & HAS_VECTOR ? i : 0]))
            set |= 1U << i;
    return set;
}

static bool is_met(const struct routine *routine, unsigned set)
{
    return routine->operation == OP_ALL ? set == 0xe : set != 0;
}

static void check_answer(const struct routine *routine, const struct call *call, unsigned set)
{
    if (routine->operation == OP_ANY) {
        CHECK(set ? call->answer < LENGTH && (set >> call->answer & 1) : call->answer == SIZE_MAX);
    } else if (routine->operation == OP_SOME) {
        CHECK_EQUAL(call->answer, __builtin_popcount(set));
        for (size_t i = 0; i < call->answer; i++)
            set ^= 1U << call->indices[i] % 32;
        CHECK_EQUAL(set, 0);
    } else if (routine->traits & HAS_ANSWER) {
        CHECK_EQUAL(call->answer, is_met(routine, set));
    }
}

static void store_row(const struct routine *routine, void *array, const int *row)
{
    for (size_t i = 0; i < LENGTH; i++)
        store(routine, array, i, row[routine->operation == OP_NONE ? 1 : i]);
}

static void every_comparison(const struct routine *routine, struct call *call, bool blocks)
{
    static const int comparisons[] = {SHMEM_CMP_NE, SHMEM_CMP_EQ, SHMEM_CMP_LT,
                                      SHMEM_CMP_LE, SHMEM_CMP_GT, SHMEM_CMP_GE};
    call->count = LENGTH;
    call->status = mask;
    for (size_t i = 0; i < LENGTH; i++)
        store(routine, call->value, i, vector[i]);
    for (size_t c = 0; c < (routine->traits & HAS_CMP ? COUNT(comparisons) : 1); c++) {
        for (size_t row = 0; row < COUNT(values); row++) {
            call->cmp = comparisons[c];
            unsigned set = satisfied_set(routine, values[row], call->cmp);
            if (blocks && !is_met(routine, set))
                continue;
            store_row(routine, call->dest, values[row]);
            routine->call(call);
            check_answer(routine, call, set);
        }
    }
}

void check_test(const struct routine *routine, struct call *call)
{
    every_comparison(routine, call, false);
    memset(call->dest, BLANK, LENGTH * routine->element.size);
}

/* A wait must also not return early: its elements start out equal to their references, and the
 * previous PE changes them after a pause. */
void check_wait(const struct routine *routine, struct call *call)
{
    static const int changed[LENGTH] = {9, 9, 9, 9};
    every_comparison(routine, call, true);

    for (size_t i = 0; i < LENGTH; i++)
        store(routine, call->dest, i, vector[routine->traits & HAS_VECTOR ? i : 0]);
    store_row(routine, call->source, changed);
    call->cmp = SHMEM_CMP_NE;
    shmem_barrier_all();
    if (me == 0)
        sleep_microseconds(200);
    size_t size = routine->element.size;
    for (size_t i = 0; i < LENGTH; i++)
        shmem_putmem(element_at(routine, call->dest, i), call->source, size, next);
    routine->call(call);
    size_t awaited = routine->operation == OP_NONE  ? 0
                     : routine->operation == OP_ALL ? LENGTH - 1
                     : routine->operation == OP_ANY ? call->answer
                                                    : call->indices[0];
    CHECK(awaited < LENGTH && equals(routine, call->dest, awaited, 9));
    shmem_barrier_all();
    memset(call->dest, BLANK, LENGTH * size);
}
