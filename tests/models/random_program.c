/* Runs a random program of one-sided operations beside a sequential model of it.
 *
 *     random_program SEED EPOCHS [mixed]
 *
 * A mixed one has collectives and active messages too, and sleeps a little in each epoch. It makes
 * the file "ready" after its first, and ends early once the file "stop" is there.
 *
 * Each PE has one lane of memory for each origin, which only that origin touches. The generator
 * adds a fence or a quiet only where the standard needs one to make the outcome certain. Every PE
 * replays every origin's program on the model, so it knows what its own lanes must hold. */
#include "../suite/suite.h"

#include <shmemx.h>
#include <unistd.h>

#define MOST_PES 8
#define LANE_WORDS (96 * KIB / 8)
#define LANE_BYTES (LANE_WORDS * 8)
#define HOT_BYTES 256
#define OPERATIONS 150
#define MOST_PENDING 32

struct region {
    uint64_t lanes[MOST_PES][LANE_WORDS];
    uint64_t signals[MOST_PES];
    uint64_t counter; /* shared by all origins, which only add to it */
};

enum access {
    READ,
    WRITE,
    ATOMIC /* a blocking fetching one, which a fence orders and which is complete on return */
};

/* An operation that is not known to be complete. */
struct pending {
    size_t offset, bytes;
    bool fenced;
    void *fetched, *expected; /* of one that returns data, which a fence does not order */
    size_t fetched_bytes;
};

static struct region static_region, *region;
static struct region *models; /* of each PE's region */
static unsigned char pool[2 * LANE_BYTES];

/* The program being generated, which is also executed if this PE is its origin. */
static int origin, target;
static bool live;
static shmem_ctx_t ctx;
static uint64_t state;
static struct pending pending[MOST_PES][MOST_PENDING];
static int pending_count[MOST_PES];

static size_t draw(size_t bound)
{
    return scramble(state++) % bound;
}

static void *remote(size_t offset)
{
    return (char *)region->lanes[origin] + offset;
}

static void *modelled(size_t offset)
{
    return (char *)models[target].lanes[origin] + offset;
}

static void fence(void)
{
    if (live)
        shmem_ctx_fence(ctx);
    for (int pe = 0; pe < npes; pe++)
        for (int i = 0; i < pending_count[pe]; i++)
            pending[pe][i].fenced = true;
}

static void retire(int pe)
{
    for (struct pending *p = pending[pe]; p < pending[pe] + pending_count[pe]; p++) {
        if (p->fetched)
            CHECK(memcmp(p->fetched, p->expected, p->fetched_bytes) == 0);
        free(p->fetched);
    }
    pending_count[pe] = 0;
}

static void quiet(bool everywhere)
{
    if (live && everywhere)
        shmem_ctx_quiet(ctx);
    else if (live)
        shmem_ctx_pe_quiet(ctx, &target, 1);
    for (int pe = 0; pe < npes; pe++)
        if (everywhere || pe == target)
            retire(pe);
}

/* Does the least that lets an access follow those pending. */
static void make_way(enum access access, size_t offset, size_t bytes)
{
    bool needs_fence = false, needs_quiet = pending_count[target] == MOST_PENDING;
    for (int i = 0; i < pending_count[target]; i++) {
        const struct pending *p = &pending[target][i];
        if (offset < p->offset + p->bytes && p->offset < offset + bytes) {
            needs_quiet |= access == READ || p->fetched_bytes > 0;
            needs_fence |= !p->fenced;
        }
    }
    if (needs_quiet)
        quiet(draw(2));
    else if (needs_fence)
        fence();
}

static struct pending *record(size_t offset, size_t bytes)
{
    struct pending *p = &pending[target][pending_count[target]++];
    *p = (struct pending){.offset = offset, .bytes = bytes};
    return p;
}

/* Records a non-blocking fetch, and returns its buffer if the program is live. */
static void *record_fetch(size_t offset, size_t bytes)
{
    struct pending *p = record(offset, bytes);
    p->fetched_bytes = bytes;
    if (live) {
        p->fetched = malloc(2 * bytes);
        CHECK(p->fetched != NULL);
        p->expected = memcpy((char *)p->fetched + bytes, modelled(offset), bytes);
        memset(p->fetched, BLANK, bytes);
    }
    return p->fetched;
}

static size_t draw_length(void)
{
    static const size_t bounds[] = {8, 8, 8, 64, 64, 2000, 20 * KIB, 64 * KIB};
    return draw(20) ? 1 + draw(bounds[draw(COUNT(bounds))]) : 16 * KIB - 2 + draw(4);
}

/* Half of all accesses start in a few hot bytes, so that they often collide. */
static size_t draw_offset(size_t bytes)
{
    return draw(draw(2) ? HOT_BYTES : LANE_BYTES - bytes + 1);
}

static void put(bool with_signal)
{
    static unsigned char scratch[LANE_BYTES];
    size_t bytes = draw_length(), offset = draw_offset(bytes);
    const unsigned char *data = pool + draw(LANE_BYTES);
    bool blocking = draw(2);
    uint64_t *signal = &region->signals[origin];
    make_way(WRITE, offset, bytes);
    record(offset, bytes);
    memcpy(modelled(offset), data, bytes);
    models[target].signals[origin] += with_signal;
    if (!live)
        return;
    if (blocking)
        data = memcpy(scratch, data, bytes);
    if (with_signal)
        (blocking ? shmem_ctx_putmem_signal : shmem_ctx_putmem_signal_nbi)(
            ctx, remote(offset), data, bytes, signal, 1, SHMEM_SIGNAL_ADD, target);
    else
        (blocking ? shmem_ctx_putmem : shmem_ctx_putmem_nbi)(ctx, remote(offset), data, bytes,
                                                             target);
    memset(scratch, 0, bytes);
}

static void strided_put(void)
{
    size_t count = 1 + draw(100), stride = 1 + draw(4), bytes = (count - 1) * stride + 1;
    size_t offset = draw_offset(bytes);
    const unsigned char *data = pool + draw(LANE_BYTES);
    make_way(WRITE, offset, bytes);
    record(offset, bytes);
    for (size_t i = 0; i < count; i++)
        *(unsigned char *)modelled(offset + i * stride) = data[2 * i];
    if (live)
        shmem_ctx_uchar_iput(ctx, remote(offset), data, (ptrdiff_t)stride, 2, count, target);
}

static void get(void)
{
    static unsigned char fetched[LANE_BYTES];
    size_t bytes = draw_length(), offset = draw_offset(bytes);
    make_way(READ, offset, bytes);
    if (draw(2)) {
        void *buffer = record_fetch(offset, bytes);
        if (live)
            shmem_ctx_getmem_nbi(ctx, buffer, remote(offset), bytes, target);
    } else if (live) {
        shmem_ctx_getmem(ctx, fetched, remote(offset), bytes, target);
        CHECK(memcmp(fetched, modelled(offset), bytes) == 0);
    }
}

static void update_word(void)
{
    size_t offset = draw_offset(8) / 8 * 8, way = draw(4);
    uint64_t *word = modelled(offset), value = draw(SIZE_MAX);
    make_way(WRITE, offset, 8);
    record(offset, 8);
    *word = way == 0 ? *word + value : way == 1 ? *word ^ value : value;
    if (live && way == 0)
        shmem_ctx_uint64_atomic_add(ctx, remote(offset), value, target);
    else if (live && way == 1)
        shmem_ctx_uint64_atomic_xor(ctx, remote(offset), value, target);
    else if (live && way == 2)
        shmem_ctx_uint64_atomic_set(ctx, remote(offset), value, target);
    else if (live)
        shmem_ctx_uint64_p(ctx, remote(offset), value, target);
}

static void fetch_and_update_word(void)
{
    size_t offset = draw_offset(8) / 8 * 8, way = draw(4);
    uint64_t *word = modelled(offset), *dest = remote(offset), old = *word, value = draw(SIZE_MAX);
    uint64_t guess = old + draw(2);
    make_way(way == 0 ? READ : ATOMIC, offset, 8);
    if (way == 0) {
        uint64_t *buffer = record_fetch(offset, 8);
        if (live)
            shmem_ctx_uint64_atomic_fetch_add_nbi(ctx, buffer, dest, value, target);
    } else if (live && way == 1) {
        CHECK_EQUAL(shmem_ctx_uint64_atomic_fetch_add(ctx, dest, value, target), old);
    } else if (live && way == 2) {
        CHECK_EQUAL(shmem_ctx_uint64_atomic_swap(ctx, dest, value, target), old);
    } else if (live) {
        CHECK_EQUAL(shmem_ctx_uint64_atomic_compare_swap(ctx, dest, guess, value, target), old);
    }
    *word = way < 2 ? old + value : way == 2 || guess == old ? value : old;
}

static void add_to_counter(void)
{
    /* Sometimes a burst that fills several batches. */
    for (size_t count = draw(100) ? 1 : 1000; count > 0; count--) {
        models[target].counter += count;
        if (live)
            shmem_ctx_uint64_atomic_add(ctx, &region->counter, count, target);
    }
}

static void operate(void)
{
    size_t choice = draw(100);
    if (draw(4) == 0)
        target = (int)draw((size_t)npes);
    if (choice < 35)
        put(choice < 8);
    else if (choice < 40)
        strided_put();
    else if (choice < 70)
        update_word();
    else if (choice < 78)
        fetch_and_update_word();
    else if (choice < 86)
        get();
    else if (choice < 96)
        add_to_counter();
    else if (choice < 99)
        fence();
    else
        quiet(draw(2));
}

/* Ends with a fenced put-with-signal to every PE. What is still pending then is left so. */
static void generate_epoch(uint64_t seed, int pe)
{
    origin = target = pe;
    live = pe == me;
    state = seed_of(seed, pe);
    for (int i = 0; i < OPERATIONS; i++)
        operate();
    fence();
    for (target = 0; target < npes; target++)
        put(true);
}

static void run_epoch(uint64_t seed)
{
    for (int i = 1; i <= npes; i++) { /* this PE last, so that the pending list ends as its own */
        memset(pending_count, 0, sizeof pending_count);
        generate_epoch(seed, (me + i) % npes);
    }
    /* The signals alone vouch for the data: its origin may not have completed anything. */
    for (int pe = 0; pe < npes; pe++) {
        uint64_t signals = models[me].signals[pe];
        CHECK_EQUAL(shmem_signal_wait_until(&region->signals[pe], SHMEM_CMP_GE, signals), signals);
        CHECK(memcmp(region->lanes[pe], models[me].lanes[pe], LANE_BYTES) == 0);
    }
    quiet(true);
    shmem_sync_all();
    CHECK_EQUAL(region->counter, models[me].counter);
    shmem_sync_all();
}

#define MESSAGES 200
#define MOST_BROADCAST (700 * KIB)

static size_t size_below(size_t bound, uint64_t seed)
{
    return scramble(seed) % bound >> scramble(~seed) % 12;
}

/* A message starts with the seed of its other bytes. */
static void add_message(const void *message, size_t bytes, int source, void *sums)
{
    uint64_t seed;
    memcpy(&seed, message, sizeof seed);
    CHECK(holds((const char *)message + sizeof seed, bytes - sizeof seed, seed));
    ((uint64_t *)sums)[source] += seed + bytes;
}

static void exchange_messages(uint64_t seed)
{
    static uint64_t sums[MOST_PES], expected[MOST_PES], message[SHMEMX_AM_MAX_SIZE / 8];
    shmemx_am_t am;
    CHECK_EQUAL(shmemx_am_create(SHMEM_TEAM_WORLD, add_message, sums, &am), 0);
    for (int pe = 0; pe < npes; pe++)
        for (uint64_t i = 0; i < MESSAGES; i++) {
            uint64_t first = message[0] = seed_of(seed, pe) + i;
            size_t bytes = 8 + size_below(sizeof message - 8, first);
            int to = (int)(scramble(first + seed) % (uint64_t)npes);
            expected[pe] += to == me ? first + bytes : 0;
            if (pe != me)
                continue;
            fill(message + 1, bytes - 8, first);
            shmemx_am_send(am, message, bytes, to);
        }
    shmemx_am_drain(SHMEM_TEAM_WORLD);
    CHECK(memcmp(sums, expected, sizeof sums) == 0);
    shmemx_am_destroy(am);
}

static void run_collectives(uint64_t seed)
{
    static uint64_t source[MOST_BROADCAST / 8], dest[MOST_BROADCAST / 8];
    size_t bytes = size_below(MOST_BROADCAST, seed), words = bytes / 8 / (size_t)npes;
    int root = (int)(seed % (uint64_t)npes);
    fill(source, bytes, seed_of(seed, me));
    shmem_sync_all();
    CHECK_EQUAL(shmem_broadcastmem(SHMEM_TEAM_WORLD, dest, source, bytes, root), 0);
    CHECK(holds(dest, bytes, seed_of(seed, root)));
    shmem_sync_all();
    CHECK_EQUAL(shmem_uint64_alltoall(SHMEM_TEAM_WORLD, dest, source, words), 0);
    for (int pe = 0; pe < npes; pe++)
        CHECK(holds(dest + (size_t)pe * words, 8 * words, seed_of(seed, pe) + (size_t)me * words));
    shmem_sync_all();
    CHECK_EQUAL(shmem_uint64_sum_reduce(SHMEM_TEAM_WORLD, dest, source, words), 0);
    for (size_t i = 0; i < words; i++) {
        for (int pe = 0; pe < npes; pe++)
            dest[i] -= pattern_word(seed_of(seed, pe), i);
        CHECK_EQUAL(dest[i], 0);
    }
}

/* Returns whether to go on. */
static bool finish_mixed_epoch(uint64_t seed, uint64_t epoch)
{
    static int stop, any;
    exchange_messages(seed);
    run_collectives(seed);
    if (me == 0 && epoch == 0)
        CHECK(fclose(fopen("ready", "w")) == 0);
    sleep_microseconds(5000);
    stop = me == 0 && access("stop", F_OK) == 0;
    CHECK_EQUAL(shmem_int_max_reduce(SHMEM_TEAM_WORLD, &any, &stop, 1), 0);
    if (stop)
        printf("%d epochs\n", (int)epoch + 1);
    return !any;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3 || argc == 4);
    uint64_t seed = strtoull(argv[1], NULL, 10), epochs = strtoull(argv[2], NULL, 10);
    shmem_init();
    join_ring();
    CHECK(npes <= MOST_PES);
    fill(pool, sizeof pool, scramble(seed));
    struct region *regions[] = {allocate(1, sizeof *region), &static_region};
    struct region *all_models = calloc(2 * (size_t)npes, sizeof *all_models);
    CHECK(all_models != NULL);
    shmem_ctx_t own;
    CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_PRIVATE, &own), 0);
    shmem_ctx_session_start(own, SHMEM_CTX_SESSION_BATCH, NULL, 0);

    for (uint64_t epoch = 0; epoch < epochs; epoch++) {
        region = regions[epoch % 2];
        models = all_models + epoch % 2 * (size_t)npes;
        ctx = epoch % 3 == 2 ? own : SHMEM_CTX_DEFAULT;
        run_epoch(scramble(seed) + epoch);
        if (argc == 4 && !finish_mixed_epoch(scramble(seed) + epoch, epoch))
            break;
    }

    shmem_ctx_session_stop(own);
    shmem_ctx_destroy(own);
    free(all_models);
    shmem_free(regions[0]);
    shmem_finalize();
    return 0;
}
