/* Latency and message rate of one-word puts and gets, on the heap and on a static variable. */
#include "bench.h"

#include <string.h>

#define STREAM_WORDS 1024

/* Puts with no fence between them have no order: any of those to a word may be the last. */
bool stream_arrived(struct trial trial, long words)
{
    const long *target = trial.target;

    for (long i = 0; trial.me == trial.partner && i < words && i < trial.count; i++) {
        if (target[i] < 1 || target[i] > trial.count || (target[i] - 1) % words != i)
            return false;
    }
    return true;
}

static bool put_stream(struct trial trial)
{
    long *words = trial.target;

    memset(words, 0, trial.extent);
    timing_start();
    if (trial.me == 0) {
        for (long i = 0; i < trial.count; i++) {
            shmem_long_p(&words[(size_t)i % STREAM_WORDS], i + 1, trial.partner);
            keep_operation();
        }
        shmem_quiet();
    }
    timing_stop();
    return stream_arrived(trial, STREAM_WORDS);
}

static bool put_and_quiet(struct trial trial)
{
    long *word = trial.target;

    *word = 0;
    timing_start();
    if (trial.me == 0) {
        for (long i = 1; i <= trial.count; i++) {
            shmem_long_p(word, i, trial.partner);
            shmem_quiet();
            keep_operation();
        }
    }
    timing_stop();
    return trial.me != trial.partner || *word == trial.count;
}

static bool get(struct trial trial)
{
    long *word = trial.target;
    long sum = 0;

    *word = trial.stamp + trial.me;
    timing_start();
    if (trial.me == 0) {
        for (long i = 0; i < trial.count; i++) {
            sum += shmem_long_g(word, trial.partner);
            keep_operation();
        }
    }
    timing_stop();
    return trial.me != 0 || sum == trial.count * (trial.stamp + trial.partner);
}

static bool round_trip(struct trial trial)
{
    long *flag = trial.target;

    *flag = 0;
    timing_start();
    if (trial.me == 0) {
        for (long i = 1; i <= trial.count; i++) {
            shmem_long_p(flag, i, trial.partner);
            shmem_long_wait_until(flag, SHMEM_CMP_EQ, i);
        }
    } else if (trial.me == trial.partner) {
        for (long i = 1; i <= trial.count; i++) {
            shmem_long_wait_until(flag, SHMEM_CMP_EQ, i);
            shmem_long_p(flag, i, 0);
        }
    }
    timing_stop();
    return (trial.me != 0 && trial.me != trial.partner) || *flag == trial.count;
}

#ifndef BENCH_FLOOR
/* Fills a pair of cache lines, so that no other variable is dragged between the cores with it. */
static _Alignas(128) long static_words[128 / sizeof(long)];

static bool get_static(struct trial trial)
{
    trial.target = static_words;
    return get(trial);
}

static bool round_trip_static(struct trial trial)
{
    trial.target = static_words;
    return round_trip(trial);
}
#endif

const struct row word_rows[] = {
    {"p-stream", "stream of long_p", put_stream, .extent = STREAM_WORDS * sizeof(long),
     .flags = QUICK},
    {"p-quiet", "long_p + quiet", put_and_quiet, .flags = QUICK},
    {"g", "long_g", get, .flags = QUICK},
    {"round-trip", "long_p + wait_until, there and back", round_trip, .flags = QUICK},
#ifndef BENCH_FLOOR
    {"g-static", "long_g of a static", get_static, .flags = QUICK},
    {"round-trip-static", "long_p + wait_until on a static, there and back",
     .run = round_trip_static},
#endif
    {0},
};
