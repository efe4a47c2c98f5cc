/* OpenMP threads communicate at once. With an argument, they start before the library does, and
 * keep writing a global while it starts: none of those writes may be lost. */
#include "exchange.h"

#include <stdatomic.h>

enum {
    THREADS = 3,
    ROUNDS = 500
};

static atomic_long ticks;
static long hits;

static void start_library(void)
{
    int provided;
    CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided), 0);
    CHECK_EQUAL(provided, SHMEM_THREAD_MULTIPLE);
}

static void start_library_among_threads(void)
{
    atomic_int started = 0;
    long counted = 0;
#pragma omp parallel num_threads(2) reduction(+ : counted)
    {
#pragma omp master
        {
            while (atomic_load(&ticks) == 0) {
            }
            start_library();
            atomic_store(&started, 1);
        }
        for (; !atomic_load(&started); counted++)
            atomic_fetch_add(&ticks, 1);
    }
    CHECK_EQUAL(atomic_load(&ticks), counted);
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        start_library_among_threads();
    else
        start_library();
    int pes = shmem_n_pes();
    long *heap_hits = shmem_calloc(1, sizeof *heap_hits);

#pragma omp parallel num_threads(THREADS)
    {
        shmem_ctx_t ctx;
        CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx), 0);
        for (int i = 0; i < ROUNDS * pes; i++) {
            shmem_long_atomic_inc(&hits, i % pes);
            shmem_ctx_long_atomic_add(ctx, heap_hits, 2, i % pes);
        }
        shmem_ctx_destroy(ctx);
    }
    shmem_barrier_all();
    CHECK_EQUAL(hits, THREADS * ROUNDS * pes);
    CHECK_EQUAL(*heap_hits, 2 * THREADS * ROUNDS * pes);
    exchange();
    shmem_finalize();
    return 0;
}
