/* Streams of one-word operations in the standard's other spellings, to set beside p-stream. */
#include "bench.h"

#include <string.h>

#define WORDS 1024
#define EXTENT (WORDS * sizeof(long))

static bool get_stream(struct trial trial)
{
    long *source = trial.source;
    long *words = trial.target;

    for (long i = 0; i < WORDS; i++)
        source[i] = trial.stamp + i;
    timing_start();
    if (trial.me == 0) {
        for (long i = 0; i < trial.count; i++) {
            size_t at = (size_t)i % WORDS;
            shmem_long_get_nbi(&words[at], &source[at], 1, trial.partner);
            keep_operation();
        }
        shmem_quiet();
    }
    timing_stop();
    size_t got = trial.count < WORDS ? (size_t)trial.count : WORDS;
    return trial.me != 0 || memcmp(words, source, got * sizeof(long)) == 0;
}

#ifndef BENCH_FLOOR
static shmem_ctx_t context;

static void create_context(void)
{
    if (shmem_ctx_create(SHMEM_CTX_PRIVATE, &context) != 0)
        shmem_global_exit(1);
}

static bool destroy_context(void)
{
    shmem_ctx_destroy(context);
    return true;
}

static bool context_stream(struct trial trial)
{
    long *words = trial.target;
    shmem_ctx_t ctx = context;

    memset(words, 0, trial.extent);
    timing_start();
    if (trial.me == 0) {
        for (long i = 0; i < trial.count; i++) {
            shmem_ctx_long_p(ctx, &words[(size_t)i % WORDS], i + 1, trial.partner);
            keep_operation();
        }
        shmem_ctx_quiet(ctx);
    }
    timing_stop();
    return stream_arrived(trial, WORDS);
}

static bool putmem_stream(struct trial trial)
{
    long *words = trial.target;

    memset(words, 0, trial.extent);
    timing_start();
    if (trial.me == 0) {
        for (long i = 0; i < trial.count; i++) {
            long value = i + 1;
            shmem_putmem(&words[(size_t)i % WORDS], &value, sizeof value, trial.partner);
            keep_operation();
        }
        shmem_quiet();
    }
    timing_stop();
    return stream_arrived(trial, WORDS);
}
#endif

const struct row stream_rows[] = {
#ifndef BENCH_FLOOR
    {"ctx-p-stream", "stream of ctx_long_p on a private context", context_stream, .extent = EXTENT,
     .set_up = create_context, .tear_down = destroy_context},
    {"putmem-stream", "stream of putmem of 8 bytes", putmem_stream, .extent = EXTENT},
#endif
    {"get-stream", "stream of long_get_nbi of one element", get_stream, .extent = EXTENT},
    {0},
};
