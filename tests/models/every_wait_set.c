/* Holds the waits and tests against a model: every set of up to four elements, each below, at or
 * above its reference and masked or not, under every comparison. Another PE writes the values. */
#include "../suite/suite.h"

#define MOST 4
#define STATES 81 /* three for each element */

static const int scalar[MOST] = {0, 0, 0, 0}, vector[MOST] = {-1, 7, 0, 3};

/* For each comparison, whether it accepts a value below, at and above the reference. */
static const struct comparison {
    int cmp;
    bool accepts[3];
} comparisons[] = {
    {SHMEM_CMP_EQ, {0, 1, 0}}, {SHMEM_CMP_NE, {1, 0, 1}}, {SHMEM_CMP_LT, {1, 0, 0}},
    {SHMEM_CMP_LE, {1, 1, 0}}, {SHMEM_CMP_GT, {0, 0, 1}}, {SHMEM_CMP_GE, {0, 1, 1}},
};

struct question {
    int *set;
    size_t length;
    const int *status;
    int cmp;
    bool by_vector;
    unsigned included, satisfied; /* as bits */
};

/* Calls the scalar or the vector form of a routine; `...` stands before the status. */
#define ASK(q, name, ...)                                                                          \
    ((q)->by_vector ? name##_vector(__VA_ARGS__, (q)->status, (q)->cmp, vector)                    \
                    : name(__VA_ARGS__, (q)->status, (q)->cmp, scalar[0]))

static void check_any(const struct question *q, size_t index)
{
    CHECK(q->satisfied ? index < MOST && (q->satisfied >> index & 1) : index == SIZE_MAX);
}

static void check_some(const struct question *q, size_t count, size_t *indices)
{
    unsigned reported = 0;
    CHECK_EQUAL(count, __builtin_popcount(q->satisfied));
    for (size_t i = 0; i < count; i++) {
        CHECK(indices[i] < MOST);
        reported |= 1U << indices[i];
        indices[i] = SIZE_MAX;
    }
    CHECK_EQUAL(reported, q->satisfied);
}

static void check_question(const struct question *q)
{
    size_t indices[MOST];
    bool all = q->satisfied == q->included;
    CHECK_EQUAL(ASK(q, shmem_int_test_all, q->set, q->length), all);
    check_any(q, ASK(q, shmem_int_test_any, q->set, q->length));
    check_some(q, ASK(q, shmem_int_test_some, q->set, q->length, indices), indices);
    if (all)
        ASK(q, shmem_int_wait_until_all, q->set, q->length);
    if (all || q->satisfied) {
        check_any(q, ASK(q, shmem_int_wait_until_any, q->set, q->length));
        check_some(q, ASK(q, shmem_int_wait_until_some, q->set, q->length, indices), indices);
    }
}

static void every_question(int *set, const int *relations, bool by_vector)
{
    for (size_t length = 0; length <= MOST; length++) {
        /* One mask more than there are stands for a null status. */
        for (unsigned mask = 0; mask <= 1U << length; mask++) {
            int status[MOST];
            for (size_t i = 0; i < MOST; i++)
                status[i] = (int)(mask & 1U << i);
            for (size_t c = 0; c < COUNT(comparisons); c++) {
                struct question q = {
                    .set = set,
                    .length = length,
                    .status = mask >> length ? NULL : status,
                    .cmp = comparisons[c].cmp,
                    .by_vector = by_vector,
                    .included = ~mask & ((1U << length) - 1),
                };
                for (size_t i = 0; i < length; i++)
                    q.satisfied |= (unsigned)comparisons[c].accepts[relations[i]] << i & q.included;
                check_question(&q);
            }
        }
    }
}

int main(void)
{
    shmem_init();
    join_ring();
    int *set = allocate(MOST, sizeof *set);
    for (int by_vector = 0; by_vector < 2; by_vector++) {
        for (int state = 0; state < STATES; state++) {
            int relations[MOST];
            for (int i = 0, rest = state; i < MOST; i++, rest /= 3) {
                relations[i] = rest % 3;
                int reference = by_vector ? vector[i] : scalar[i];
                shmem_int_atomic_set(&set[i], reference + relations[i] - 1, next);
            }
            shmem_barrier_all();
            every_question(set, relations, by_vector);
            shmem_barrier_all();
        }
    }
    shmem_free(set);
    shmem_finalize();
    return 0;
}
