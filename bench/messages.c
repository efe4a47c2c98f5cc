/* Irregular work as active messages, beside the ways to do it without them. Every PE works on
 * random places of all PEs, itself included. Other libraries run only the plain rows. */
#include "bench.h"

#ifndef BENCH_FLOOR
#include <string.h>
#ifdef ISOHEAP_VERSION
#include <shmemx.h>
#endif

#define WORDS ((size_t)1 << 16)
#define EXTENT (WORDS * sizeof(long))
#define BUFFER_WORDS 8192 /* of hand-written buffers, for each PE */
#define BUFFERS_EXTENT (2 * (BUFFER_WORDS + 1) * sizeof(long))

static long total; /* on PE 0 */

static uint64_t first_state(struct trial trial)
{
    return random_next((uint64_t)trial.stamp << 32 | (uint64_t)trial.me);
}

static int pe_of(uint64_t state, struct trial trial)
{
    return (int)random_below((uint32_t)(state >> 32), (size_t)trial.pes);
}

static long index_of(uint64_t state)
{
    return (long)((state >> 16) % WORDS);
}

/* Whether the counts of all PEs add up to their operations. */
static bool adds_up(struct trial trial, const long *counts)
{
    long sum = 0;
    for (size_t i = 0; i < WORDS; i++)
        sum += counts[i];
    total = 0;
    shmem_barrier_all();
    shmem_long_atomic_add(&total, sum, 0);
    shmem_barrier_all();
    return trial.me != 0 || total == trial.count * trial.pes;
}

static long bins[WORDS];

/* Fill a buffer for each PE, put, barrier, apply. A buffer's first word is its length. Arrivals
 * alternate between two sets, so one barrier a step is enough. */
static bool histogram_by_buffers(struct trial trial)
{
    long(*out)[BUFFER_WORDS + 1] = trial.source;
    long(*in)[BUFFER_WORDS + 1] = trial.target;
    const long step = BUFFER_WORDS * 7L / 8 * trial.pes; /* so that none overflows */
    uint64_t state = first_state(trial);
    bool fits = true;

    memset(bins, 0, sizeof bins);
    timing_start();
    for (long done = 0; done < trial.count; done += step) {
        const int set = (int)(done / step % 2) * trial.pes;
        for (int pe = 0; pe < trial.pes; pe++)
            out[pe][0] = 0;
        for (long i = trial.count - done < step ? trial.count - done : step; i > 0; i--) {
            state = random_next(state);
            long *buffer = out[pe_of(state, trial)];
            if (buffer[0] == BUFFER_WORDS)
                fits = false;
            else
                buffer[++buffer[0]] = index_of(state);
        }
        for (int pe = 0; pe < trial.pes; pe++)
            shmem_long_put_nbi(in[set + trial.me], out[pe], (size_t)out[pe][0] + 1, pe);
        shmem_barrier_all();
        for (int pe = 0; pe < trial.pes; pe++) {
            const long *buffer = in[set + pe];
            for (long i = 1, length = buffer[0]; i <= length; i++)
                bins[buffer[i]]++;
        }
    }
    timing_stop();
    return adds_up(trial, bins) && fits;
}

/* An open-addressed table of keys and their counts, which is never more than half full. */
static long key_of(uint64_t state)
{
    return 1 + index_of(state) / 2;
}

static size_t slot_of(long key)
{
    return random_below((uint32_t)(random_next((uint64_t)key << 20 | (uint64_t)key) >> 32), WORDS);
}

static bool insert_by_atomics(struct trial trial)
{
    long *keys = trial.source;
    long *counts = trial.target;
    uint64_t state = first_state(trial);

    memset(keys, 0, EXTENT);
    memset(counts, 0, EXTENT);
    timing_start();
    for (long i = 0; i < trial.count; i++) {
        state = random_next(state);
        const long key = key_of(state);
        const int pe = pe_of(state, trial);
        size_t slot = slot_of(key);
        for (long old;
             (old = shmem_long_atomic_compare_swap(&keys[slot], 0, key, pe)) && old != key;)
            slot = (slot + 1) % WORDS;
        shmem_long_atomic_inc(&counts[slot], pe);
    }
    shmem_barrier_all();
    timing_stop();
    return adds_up(trial, counts);
}

#ifdef SHMEMX_AM_MAX_SIZE
static shmemx_am_t create(shmemx_am_handler_t handler, void *arg)
{
    shmemx_am_t am;
    if (shmemx_am_create(SHMEM_TEAM_WORLD, handler, arg, &am) != 0)
        shmem_global_exit(1);
    return am;
}

static void add_to_bin(const void *message, size_t bytes, int source, void *arg)
{
    (void)bytes, (void)source, (void)arg;
    bins[*(const long *)message]++;
}

static inline void send_at_random(struct trial trial, shmemx_am_t am, long (*word_of)(uint64_t))
{
    uint64_t state = first_state(trial);
    timing_start();
    for (long i = 0; i < trial.count; i++) {
        state = random_next(state);
        const long word = word_of(state);
        shmemx_am_send(am, &word, sizeof word, pe_of(state, trial));
    }
    shmemx_am_drain(SHMEM_TEAM_WORLD);
    timing_stop();
    shmemx_am_destroy(am);
}

static bool histogram_by_messages(struct trial trial)
{
    memset(bins, 0, sizeof bins);
    send_at_random(trial, create(add_to_bin, NULL), index_of);
    return adds_up(trial, bins);
}

static void insert(const void *message, size_t bytes, int source, void *arg)
{
    (void)bytes, (void)source;
    long *keys = arg;
    const long key = *(const long *)message;
    size_t slot = slot_of(key);
    while (keys[slot] && keys[slot] != key)
        slot = (slot + 1) % WORDS;
    keys[slot] = key;
    bins[slot]++;
}

static bool insert_by_messages(struct trial trial)
{
    memset(trial.source, 0, EXTENT);
    memset(bins, 0, sizeof bins);
    send_at_random(trial, create(insert, trial.source), key_of);
    return adds_up(trial, bins);
}

struct packet {
    long slot;  /* at the PE that asks */
    long value; /* an index, and then what is there */
};

static shmemx_am_t replies;
static long gathered, gathered_sum;

static void look_up(const void *message, size_t bytes, int source, void *arg)
{
    (void)bytes, (void)arg;
    struct packet packet = *(const struct packet *)message;
    packet.value = bins[packet.value];
    shmemx_am_send(replies, &packet, sizeof packet, source);
}

static void keep_reply(const void *message, size_t bytes, int source, void *results)
{
    (void)bytes, (void)source;
    const struct packet *packet = message;
    ((long *)results)[packet->slot] = packet->value;
    gathered_sum += packet->value;
    gathered++;
}

/* With `waits`, the first PE asks the last, one question at a time. */
static inline bool gather(struct trial trial, bool waits)
{
    for (size_t i = 0; i < WORDS; i++)
        bins[i] = (long)i + trial.me;
    gathered = gathered_sum = 0;
    replies = create(keep_reply, trial.target);
    shmemx_am_t requests = create(look_up, NULL);
    uint64_t state = first_state(trial);
    long expected = 0;

    timing_start();
    for (long i = 0; i < trial.count && (!waits || trial.me == 0); i++) {
        state = random_next(state);
        const struct packet packet = {(long)((size_t)i % WORDS), index_of(state)};
        const int pe = waits ? trial.partner : pe_of(state, trial);
        expected += packet.value + pe;
        shmemx_am_send(requests, &packet, sizeof packet, pe);
        while (waits && gathered <= i)
            shmemx_am_poll();
    }
    shmemx_am_drain(SHMEM_TEAM_WORLD);
    timing_stop();
    shmemx_am_destroy(requests);
    shmemx_am_destroy(replies);
    return gathered_sum == expected;
}

static bool gather_by_messages(struct trial trial)
{
    return gather(trial, false);
}

static bool round_trip(struct trial trial)
{
    return gather(trial, true);
}
#endif

const struct row message_rows[] = {
    {"histogram-buffers", "histogram by hand-written buffers and barriers", histogram_by_buffers,
     .extent = BUFFERS_EXTENT, .flags = EXTENT_PER_PE},
    {"insert-atomics", "hash-table insert by compare_swap and inc", insert_by_atomics,
     .extent = EXTENT},
#ifdef SHMEMX_AM_MAX_SIZE
    {"histogram-am", "histogram by messages of 8 bytes", .run = histogram_by_messages},
    {"insert-am", "hash-table insert by a message", insert_by_messages, .extent = EXTENT},
    {"gather-am", "gather by requests and replies of 16 bytes", gather_by_messages,
     .extent = EXTENT},
    {"round-trip-am", "one request, and polls for its reply", round_trip, .extent = EXTENT},
#endif
    {0},
};

#endif
