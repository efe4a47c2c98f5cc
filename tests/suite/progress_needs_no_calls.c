/* Operations complete while their target, and even their origin, only spins on plain memory. */
#include "suite.h"

#include <sched.h>

#define WORDS (64 * KIB / 8)

enum way {
    SCALAR_PUT,
    NONBLOCKING_PUT,
    LARGE_PUT,
    STRIDED_PUT,
    END_OF_A_BURST,
    ATOMIC_SET,
    ATOMIC_ADD,
    SIGNAL,
    PUT_WITH_SIGNAL,
    WAYS
};

static uint64_t static_area[WORDS], source[WORDS];

static void spin_until(const uint64_t *word, uint64_t value)
{
    time_t deadline = time(NULL) + 30; /* only so that a hang names its place */
    while (__atomic_load_n(word, __ATOMIC_ACQUIRE) != value) {
        if (time(NULL) > deadline)
            CHECK_EQUAL(__atomic_load_n(word, __ATOMIC_ACQUIRE), value);
        sched_yield();
    }
}

/* Raises the next PE's area[0] by one, to `token`. */
static void send(shmem_ctx_t ctx, enum way way, uint64_t *area, uint64_t token)
{
    source[0] = token;
    switch (way) {
    case NONBLOCKING_PUT:
        shmem_ctx_uint64_put_nbi(ctx, area, source, 1, next);
        break;
    case LARGE_PUT:
        shmem_ctx_uint64_put(ctx, area, source, WORDS, next);
        break;
    case STRIDED_PUT:
        shmem_ctx_uint64_iput(ctx, area, source, 2, 3, 10, next);
        break;
    case END_OF_A_BURST:
        for (int i = 100; i >= 0; i--)
            shmem_ctx_uint64_p(ctx, &area[i], token, next);
        break;
    case ATOMIC_SET:
        shmem_ctx_uint64_atomic_set(ctx, area, token, next);
        break;
    case ATOMIC_ADD:
        shmem_ctx_uint64_atomic_add(ctx, area, 1, next);
        break;
    case SIGNAL:
        shmem_ctx_signal_add(ctx, area, 1, next);
        break;
    case PUT_WITH_SIGNAL:
        shmem_ctx_uint64_put_signal(ctx, area + 1, source, WORDS - 1, area, token, SHMEM_SIGNAL_SET,
                                    next);
        break;
    default:
        shmem_ctx_uint64_p(ctx, area, token, next);
    }
}

/* A token goes round the ring. Nobody calls the library again until it has come back to PE 0 and
 * gone round once more, so nothing but the library's own progress can deliver it. */
static void pass_tokens(shmem_ctx_t ctx, uint64_t *area)
{
    static uint64_t second_lap;
    area[0] = second_lap = 0;
    shmem_barrier_all();
    for (enum way way = SCALAR_PUT; way < WAYS; way++) {
        uint64_t token = (uint64_t)way + 1;
        if (me != 0)
            spin_until(area, token);
        send(ctx, way, area, token);
        spin_until(me == 0 ? area : &second_lap, token);
        shmem_ctx_uint64_p(ctx, &second_lap, token, next);
        spin_until(&second_lap, token);
        shmem_ctx_quiet(ctx);
        shmem_barrier_all();
    }
}

static void targets_only_spin(uint64_t *area)
{
    static uint64_t released;
    released = 0;
    fill(area, sizeof source, seed_of(1, me));
    shmem_barrier_all();
    for (int pe = 0; me == npes - 1 && pe < npes; pe++) {
        shmem_getmem(source, area, sizeof source, pe);
        CHECK(holds(source, sizeof source, seed_of(1, pe)));
        fill(source, sizeof source, seed_of(2, pe));
        shmem_putmem(area, source, sizeof source, pe);
        shmem_quiet();
        CHECK_EQUAL(shmem_uint64_g(&area[9], pe), source[9]);
        CHECK_EQUAL(shmem_uint64_atomic_fetch_inc(&released, pe), 0);
    }
    spin_until(&released, 1);
    CHECK(holds(area, sizeof source, seed_of(2, me)));
    shmem_barrier_all();
}

int main(void)
{
    shmem_init();
    join_ring();
    uint64_t *heap_area = allocate(WORDS, sizeof *heap_area);
    targets_only_spin(heap_area);
    targets_only_spin(static_area);
    pass_tokens(SHMEM_CTX_DEFAULT, heap_area);

    shmem_ctx_t ctx;
    CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx), 0);
    pass_tokens(ctx, static_area);
    shmem_ctx_destroy(ctx);
    shmem_free(heap_area);
    shmem_finalize();
    return 0;
}
