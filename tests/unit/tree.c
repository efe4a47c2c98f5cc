#include "runtime/coll/tree.h"
#include "runtime/topo/topo.h"
#include "tests/unit/unit.h"

#define PES 128

static uint64_t positions[PES];

/* PE i is bound to CPU i * step, modulo their number. */
static void bind_pes(const char *machine, int step)
{
    iso_topo_unload();
    assert_true(iso_topo_load(machine));
    for (int pe = 0; pe < PES; pe++) {
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET(pe * step % PES, &cpus);
        positions[pe] = iso_topo_position(&cpus);
    }
    iso_topo_unload();
}

struct shape {
    int most_polled;  /* cache lines that one PE polls in a barrier: its children's and its parent's
                       */
    int most_readers; /* of one line */
    int depth;
    int crossings[3]; /* edges that leave a cache, a NUMA domain and a package */
};

static struct shape measure(void)
{
    struct iso_tree tree;
    struct shape shape = {0};
    assert_true(iso_tree_build(&tree, positions, PES, 0));
    for (int pe = 0; pe < PES; pe++) {
        struct iso_branch branch = tree.branches[pe];
        int polled = branch.child_count + (pe > 0);
        int depth = 0;
        for (int at = pe; at > 0; at = tree.branches[at].parent, depth++)
            assert_in_range(tree.branches[at].parent, 0, at - 1);
        shape.most_polled = polled > shape.most_polled ? polled : shape.most_polled;
        if (branch.child_count > shape.most_readers)
            shape.most_readers = branch.child_count;
        shape.depth = depth > shape.depth ? depth : shape.depth;
        for (int level = 0; pe > 0 && level < 3; level++)
            shape.crossings[level] +=
                positions[pe] >> 8 * level != positions[branch.parent] >> 8 * level;
    }
    iso_tree_free(&tree);
    return shape;
}

TEST(one_edge_leaves_each_part_however_the_pes_are_bound)
{
    for (int step = 1; step < 70; step += 16) {
        bind_pes("pack:2 group:4 [numa] l3:2 core:8 pu:1", step);
        struct shape shape = measure();
        assert_int_equal(shape.crossings[0], 16 - 1);
        assert_int_equal(shape.crossings[1], 8 - 1);
        assert_int_equal(shape.crossings[2], 2 - 1);
        assert_int_equal(shape.most_polled, 7 + 1 + 3 + 1);
        assert_int_equal(shape.most_readers, 12);
        assert_int_equal(shape.depth, 4);
    }
}

TEST(a_large_cache_or_unbound_pes_still_make_a_tree)
{
    bind_pes("pack:2 [numa] l3:1 core:64 pu:1", 1);
    struct shape shape = measure();
    assert_int_equal(shape.crossings[2], 1);
    assert_int_equal(shape.most_polled, ISO_RADIX + 1);
    memset(positions, 0, sizeof positions);
    shape = measure();
    assert_int_equal(shape.most_readers, ISO_RADIX);
    assert_int_equal(shape.depth, 3);
}

TEST(data_from_any_member_reaches_all_along_the_edges)
{
    static int upstream[PES];
    bind_pes("pack:2 group:4 [numa] l3:2 core:8 pu:1", 5);
    for (int origin = 0; origin < PES; origin += 31) {
        bool passes_on[PES];
        for (int pe = 0; pe < PES; pe++) {
            struct iso_tree tree;
            assert_true(iso_tree_build(&tree, positions, PES, pe));
            upstream[pe] = pe == origin ? pe : iso_tree_upstream(&tree, origin);
            passes_on[pe] = iso_tree_passes_on(&tree, origin);
            iso_tree_free(&tree);
        }
        for (int pe = 0; pe < PES; pe++) {
            int at = pe;
            for (int hops = 0; hops < 8; hops++)
                assert_true(passes_on[at = upstream[at]]);
            assert_int_equal(at, origin);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_edge_leaves_each_part_however_the_pes_are_bound),
        cmocka_unit_test(a_large_cache_or_unbound_pes_still_make_a_tree),
        cmocka_unit_test(data_from_any_member_reaches_all_along_the_edges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
