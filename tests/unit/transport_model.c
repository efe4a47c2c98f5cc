/* Random programs over the test fabric, held against plain memory. Each context has cells of its
 * own on every PE, and uses them as the standard allows: a fence between two writes, and a quiet
 * between a write and a read. So a lost, repeated or overtaken operation leaves a wrong value. */
#include <pthread.h>

#include "base/os.h"
#include "tests/unit/cluster.h"
#include "tests/unit/random.h"
#include "tests/unit/require.h"
#include "tests/unit/unit.h"

enum {
    ACTORS = 6,
    CELLS = 8,
    SLICE = 480 * ISO_KIB,
    COUNTER = SLICE - 8,
    FLAG = SLICE - 16,
    WITNESS = SLICE - 64 * ISO_KIB, /* which is written before each flag, and is never behind it */
    WITNESS_SIZE = 20000,
};

static const size_t cell_starts[CELLS + 1] = {0, 8, 16, 32, 96, 1001, 9000, 40000, WITNESS};
static const unsigned regions[2] = {ISO_REGION_HEAP, ISO_REGION_GLOBALS};

enum use {
    CLEAN,
    FENCED,
    WRITTEN,
    BEING_READ,
};

/* One thread's use of one context. */
struct actor {
    int index;
    int pe;
    struct iso_lane *lane;
    uint64_t random;
    uint64_t flags_sent;
    char *expected[CLUSTER_PES][2];
    char *buffers[CLUSTER_PES][2]; /* the local side of each cell */
    enum use uses[CLUSTER_PES][2][CELLS];
    bool holds_source[CLUSTER_PES][2][CELLS];
};

struct target {
    int pe;
    int side; /* the index of the region */
    int cell;
    size_t at; /* in the slice */
    size_t bytes;
};

static struct actor actors[ACTORS];
static struct cluster_config config;
static int steps;

static size_t draw(struct actor *actor, size_t bound)
{
    return random_below(&actor->random, bound);
}

static struct iso_place place_of(const struct actor *actor, int side, size_t at)
{
    return (struct iso_place){(size_t)actor->index * SLICE + at, regions[side]};
}

static void note_completion(struct actor *actor, int pe)
{
    for (int side = 0; side < 2; side++) {
        for (int cell = 0; cell < CELLS; cell++) {
            size_t at = cell_starts[cell];
            size_t bytes = cell_starts[cell + 1] - at;
            const char *expected = actor->expected[pe][side] + at;
            enum use use = actor->uses[pe][side][cell];
            if (use == BEING_READ)
                REQUIRE(memcmp(actor->buffers[pe][side] + at, expected, bytes) == 0);
            else if (use != CLEAN && !config.has_threads)
                REQUIRE(memcmp(cluster_memory(pe, place_of(actor, side, at)), expected, bytes) ==
                        0);
            actor->uses[pe][side][cell] = CLEAN;
            actor->holds_source[pe][side][cell] = false;
        }
    }
}

static void quiet(struct actor *actor, int pe)
{
    iso_remote_quiet(actor->lane, pe);
    for (int each = 0; each < CLUSTER_PES; each++)
        if (pe == each || pe == ISO_NET_ALL_PES)
            note_completion(actor, each);
}

static void fence(struct actor *actor)
{
    iso_remote_fence(actor->lane);
    enum use *uses = &actor->uses[0][0][0];
    for (size_t i = 0; i < sizeof actor->uses / sizeof *uses; i++)
        uses[i] = uses[i] == WRITTEN ? FENCED : uses[i];
}

/* Returns the local buffer, with new bytes in it. */
static char *prepare_write(struct actor *actor, struct target to)
{
    enum use *use = &actor->uses[to.pe][to.side][to.cell];
    if (*use == BEING_READ || actor->holds_source[to.pe][to.side][to.cell])
        quiet(actor, to.pe);
    if (*use == WRITTEN)
        fence(actor);
    *use = WRITTEN;
    char *buffer = actor->buffers[to.pe][to.side] + to.at;
    size_t first = draw(actor, 256);
    for (size_t i = 0; i < to.bytes; i++)
        buffer[i] = (char)(first + i + i / 251);
    return buffer;
}

static void put(struct actor *actor, struct target to)
{
    size_t skipped = to.bytes > 16 ? draw(actor, to.bytes) : 0;
    to.at += skipped;
    to.bytes -= skipped;
    char *source = prepare_write(actor, to);
    unsigned flags = draw(actor, 3) == 0 ? ISO_NET_NONBLOCKING : 0;
    memcpy(actor->expected[to.pe][to.side] + to.at, source, to.bytes);
    iso_remote_put(actor->lane, to.pe, place_of(actor, to.side, to.at), source, to.bytes, flags);
    actor->holds_source[to.pe][to.side][to.cell] = flags != 0;
    if (!flags)
        memset(source, 0xee, to.bytes);
}

static struct iso_strides strides_within(struct actor *actor, size_t bytes)
{
    size_t block = 1 + draw(actor, iso_min(bytes, draw(actor, 8) ? 24 : ISO_WIRE_MAX_DATA - 1));
    size_t stride = block + draw(actor, 2 * block);
    return (struct iso_strides){stride, stride, block, (bytes - block) / stride + 1};
}

static void put_strided(struct actor *actor, struct target to)
{
    char *source = prepare_write(actor, to);
    struct iso_strides strides = strides_within(actor, to.bytes);
    for (size_t at = 0; at < strides.count * strides.dest; at += strides.dest)
        memcpy(actor->expected[to.pe][to.side] + to.at + at, source + at, strides.block);
    iso_remote_put_strided(actor->lane, to.pe, place_of(actor, to.side, to.at), source, &strides,
                           0);
}

static void get(struct actor *actor, struct target from, bool is_strided)
{
    if (actor->uses[from.pe][from.side][from.cell] != CLEAN)
        quiet(actor, draw(actor, 2) ? from.pe : ISO_NET_ALL_PES);
    char *dest = actor->buffers[from.pe][from.side] + from.at;
    const char *expected = actor->expected[from.pe][from.side] + from.at;
    struct iso_place source = place_of(actor, from.side, from.at);
    unsigned flags = draw(actor, 2) ? ISO_NET_NONBLOCKING : 0;
    if (is_strided) {
        struct iso_strides strides = strides_within(actor, from.bytes);
        memcpy(dest, expected, from.bytes);
        for (size_t i = 0; i < strides.count; i++)
            memset(dest + i * strides.dest, 0xdd, strides.block);
        iso_remote_get_strided(actor->lane, from.pe, dest, source, &strides, flags);
    } else {
        memset(dest, 0xdd, from.bytes);
        iso_remote_get(actor->lane, from.pe, dest, source, from.bytes, flags);
    }
    if (flags)
        actor->uses[from.pe][from.side][from.cell] = BEING_READ;
    else
        REQUIRE(memcmp(dest, expected, from.bytes) == 0);
}

/* Adds in a row, of which the last may be fetched: it must see each of the others once. */
static void add(struct actor *actor, struct target to)
{
    uint64_t *expected = (uint64_t *)(actor->expected[to.pe][to.side] + COUNTER);
    struct iso_place word = place_of(actor, to.side, COUNTER);
    struct iso_atomic atomic = {ISO_ATOMIC_ADD, 8, 1 + draw(actor, 1000), 0};
    for (size_t count = 1 + draw(actor, draw(actor, 20) ? 4 : 6000); count > 0; count--) {
        iso_remote_atomic(actor->lane, to.pe, word, &atomic, NULL, 0);
        *expected += atomic.operand;
    }
    if (draw(actor, 4) > 0)
        return;
    uint64_t old;
    fence(actor);
    iso_remote_atomic(actor->lane, to.pe, word, &atomic, &old, 0);
    REQUIRE(old == *expected);
    *expected += atomic.operand;
}

static bool is_remote(const struct actor *actor, int pe, int side)
{
    return cluster_node_of(pe) != cluster_node_of(actor->pe) ||
           (pe != actor->pe && side == 1 && config.has_private_globals);
}

/* The flag goes to the other region, and the witness is small or large: so routes differ. */
static void publish(struct actor *actor, struct target to)
{
    uint64_t data[WITNESS_SIZE / 8];
    size_t count = draw(actor, 2) ? ISO_COUNT(data) : 1;
    uint64_t number = ++actor->flags_sent;
    for (size_t i = 0; i < count; i++)
        data[i] = number;
    struct iso_place witness = place_of(actor, to.side, WITNESS);
    struct iso_place flag = place_of(actor, !to.side, FLAG);
    fence(actor);
    if (is_remote(actor, to.pe, !to.side) && draw(actor, 2)) {
        size_t first = 8 * draw(actor, count + 1);
        struct iso_piece pieces[] = {
            {witness, data, first},
            {iso_place_plus(witness, first), (char *)data + first, 8 * count - first}};
        iso_remote_put_signal(actor->lane, to.pe, pieces, ISO_COUNT(pieces), flag,
                              &(struct iso_atomic){ISO_ATOMIC_SET, 8, number, 0}, 0);
        return;
    }
    iso_remote_put(actor->lane, to.pe, witness, data, 8 * count, 0);
    fence(actor);
    if (is_remote(actor, to.pe, !to.side))
        iso_remote_put(actor->lane, to.pe, flag, &number, 8, 0);
    else
        iso_copy(cluster_memory(to.pe, flag), &number, 8);
}

static void check_witnesses(void)
{
    for (const struct actor *actor = actors; actor < actors + ACTORS; actor++)
        for (int pe = 0; pe < CLUSTER_PES; pe++)
            for (int side = 0; side < 2; side++)
                REQUIRE(iso_word_load(cluster_memory(pe, place_of(actor, !side, FLAG)), 8) <=
                        iso_word_load(cluster_memory(pe, place_of(actor, side, WITNESS)), 8));
}

static void step(struct actor *actor)
{
    struct target target;
    do
        target = (struct target){(int)draw(actor, CLUSTER_PES), (int)draw(actor, 2)};
    while (!is_remote(actor, target.pe, target.side));
    target.cell = (int)draw(actor, draw(actor, 8) ? CELLS - 2 : CELLS);
    target.at = cell_starts[target.cell];
    target.bytes = cell_starts[target.cell + 1] - target.at;
    size_t choice = draw(actor, 40);
    if (choice < 16)
        put(actor, target);
    else if (choice < 19)
        put_strided(actor, target);
    else if (choice < 24)
        get(actor, target, choice == 23);
    else if (choice < 32)
        add(actor, target);
    else if (choice < 37)
        publish(actor, target);
    else if (choice == 37)
        quiet(actor, ISO_NET_ALL_PES);
    else if (choice == 38)
        iso_net_flush(cluster_net(actor->pe), false);
    else if (!config.has_threads)
        cluster_run_for(actor->pe, draw(actor, ISO_MS));
}

static void *act(void *actor)
{
    for (int i = 0; i < steps; i++)
        step(actor);
    quiet(actor, ISO_NET_ALL_PES);
    return NULL;
}

static bool shares_a_lane(int index)
{
    return index == 1 || index == 2;
}

/* The first three share a context of PE 0, and the fourth has another there. */
static void set_up_actors(void)
{
    static const int homes[ACTORS] = {0, 0, 0, 0, 2, 5};
    for (int i = 0; i < ACTORS; i++) {
        actors[i] =
            (struct actor){i, homes[i], .random = iso_mix(config.fabric.seed * 8 + (size_t)i) | 1};
        actors[i].lane =
            shares_a_lane(i) ? actors[0].lane : iso_net_create_lane(cluster_net(homes[i]));
        for (int pe = 0; pe < CLUSTER_PES; pe++)
            for (int side = 0; side < 2; side++)
                REQUIRE((actors[i].expected[pe][side] = calloc(1, SLICE)) &&
                        (actors[i].buffers[pe][side] = calloc(1, SLICE)));
    }
}

static void check_and_free(struct actor *actor)
{
    for (int pe = 0; pe < CLUSTER_PES; pe++) {
        for (int side = 0; side < 2; side++) {
            const char *slice = cluster_memory(pe, place_of(actor, side, 0));
            assert_memory_equal(slice, actor->expected[pe][side], WITNESS);
            assert_memory_equal(slice + COUNTER, actor->expected[pe][side] + COUNTER, 8);
            free(actor->expected[pe][side]);
            free(actor->buffers[pe][side]);
        }
    }
    if (!shares_a_lane(actor->index))
        iso_lane_destroy(actor->lane);
}

/* Returns what PE 0 sent. */
static struct fabric_counts run_once(void)
{
    pthread_t threads[ACTORS];
    config.fabric.observe = config.has_threads ? NULL : check_witnesses;
    cluster_open(&config);
    set_up_actors();
    for (int i = 0; config.has_threads && i < ACTORS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, act, &actors[i]), 0);
    for (int i = 0; config.has_threads && i < ACTORS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    /* Without threads they take turns, each for a while. */
    for (int i = 0; !config.has_threads && i < ACTORS * steps; i++)
        step(&actors[iso_mix(config.fabric.seed + (size_t)i / 16) % ACTORS]);
    for (int i = 0; i < ACTORS; i++)
        quiet(&actors[i], ISO_NET_ALL_PES);
    for (int i = 0; i < ACTORS; i++)
        check_and_free(&actors[i]);
    iso_net_lock_link(cluster_net(0));
    struct fabric_counts counts = fabric_counts(0);
    iso_net_unlock_link(cluster_net(0));
    cluster_close();
    return counts;
}

/* ISOHEAP_TEST_REPEATS=200 tries that many seeds. */
static struct fabric_counts run(struct cluster_config wanted)
{
    const char *repeats = getenv("ISOHEAP_TEST_REPEATS");
    struct fabric_counts counts = {0};
    steps = wanted.has_threads ? 250 : 400;
    for (uint64_t seed = 1; seed <= (repeats ? strtoul(repeats, NULL, 10) : 2); seed++) {
        config = wanted;
        config.fabric.seed = seed;
        config.fabric.longest_delay = seed % 2 ? 200 * ISO_US : 10 * ISO_US;
        config.has_private_globals = wanted.has_private_globals || seed % 4 == 3;
        counts = run_once();
    }
    return counts;
}

TEST(delayed_and_reordered_batches_are_applied_in_order)
{
    assert_true(run((struct cluster_config){0}).placed > 0);
}

TEST(numbers_wrap)
{
    struct fabric_counts counts = run((struct cluster_config){.first_number = UINT32_MAX - 30});
    assert_true(counts.messages > CLUSTER_PES * 30);
}

TEST(a_fence_orders_the_nodes_route_before_the_targets_own)
{
    run((struct cluster_config){.has_private_globals = true});
}

TEST(a_fence_orders_records_and_rdma)
{
    assert_true(run((struct cluster_config){.fabric.has_rdma = true}).transfers > 0);
}

TEST(memory_that_cannot_be_registered_travels_in_records)
{
    run((struct cluster_config){{.has_rdma = true, .refusals_per_1000 = 300},
                                .has_private_globals = true});
}

TEST(unbatched_operations_keep_their_order)
{
    run((struct cluster_config){.is_unbatched = true});
    assert_true(run((struct cluster_config){{.has_rdma = true}, .is_unbatched = true}).transfers >
                0);
}

TEST(a_link_may_lack_room_and_take_no_payloads)
{
    run((struct cluster_config){{.stalls_per_1000 = 300, .failures_per_1000 = 2}});
    run((struct cluster_config){{.stalls_per_1000 = 300, .has_rdma = true}});
    run((struct cluster_config){{.takes_no_payload = true}});
}

TEST(operations_are_applied_once_over_connections_that_fail)
{
    struct cluster_config failing = {{.failures_per_1000 = 3}, .first_number = UINT32_MAX - 100};
    assert_true(run(failing).reconnections > 0);
}

TEST(threads_share_contexts_and_the_link)
{
    run((struct cluster_config){
        {.stalls_per_1000 = 20}, .has_threads = true, .has_private_globals = true});
}

TEST(threads_share_rdma)
{
    run((struct cluster_config){{.has_rdma = true, .refusals_per_1000 = 50}, .has_threads = true});
}

/* An argument is a pattern for the tests to run. */
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(delayed_and_reordered_batches_are_applied_in_order),
        cmocka_unit_test(numbers_wrap),
        cmocka_unit_test(a_fence_orders_the_nodes_route_before_the_targets_own),
        cmocka_unit_test(a_fence_orders_records_and_rdma),
        cmocka_unit_test(memory_that_cannot_be_registered_travels_in_records),
        cmocka_unit_test(unbatched_operations_keep_their_order),
        cmocka_unit_test(a_link_may_lack_room_and_take_no_payloads),
        cmocka_unit_test(operations_are_applied_once_over_connections_that_fail),
        cmocka_unit_test(threads_share_contexts_and_the_link),
        cmocka_unit_test(threads_share_rdma),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
