#include <stdio.h>
#include <stdlib.h>

#include "runtime/topo/topo.h"
#include "tests/unit/unit.h"

/* CPUs 0 to 7 are on node 0 and 8 to 15 on node 1. Pairs share a core, and fours a cache. */
#define TWO_SOCKETS "pack:2 [numa] l3:2 core:2 pu:2"

static void load(const char *description)
{
    iso_topo_unload();
    assert_true(iso_topo_load(description));
}

static cpu_set_t set_of(uint64_t mask)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    for (int i = 0; i < 64; i++)
        if (mask >> i & 1)
            CPU_SET(i, &set);
    return set;
}

/* Both are masks, and 0 is no preference. */
static uint64_t home_of(uint64_t cpu_mask)
{
    cpu_set_t cpus = set_of(cpu_mask);
    cpu_set_t nodes;
    uint64_t mask = 0;
    bool prefers = iso_topo_home_nodes(&cpus, &nodes);
    for (int i = 0; prefers && i < 64; i++)
        mask |= (uint64_t)(CPU_ISSET(i, &nodes) != 0) << i;
    assert_int_equal(prefers, mask != 0);
    return mask;
}

/* There is a PE on each busy CPU. */
static int spare(uint64_t own_mask, uint64_t busy_mask, int rank)
{
    cpu_set_t own = set_of(own_mask);
    cpu_set_t busy = set_of(busy_mask);
    cpu_set_t rest = set_of(~busy_mask & 0xffff);
    return iso_topo_spare_cpu(&(struct iso_topo_cpus){&own, &busy, &rest}, rank, CPU_COUNT(&busy));
}

TEST(a_bound_pe_is_at_home_beside_its_cpus)
{
    load(TWO_SOCKETS);
    assert_int_equal(home_of(0x0001), 1);
    assert_int_equal(home_of(0x00ff), 1);
    assert_int_equal(home_of(0x0100), 2);
    load("pack:2 group:2 [numa] core:2 pu:1");
    assert_int_equal(home_of(0x10), 4);
    assert_int_equal(home_of(0xf0), 12);
}

TEST(nodes_and_cpus_go_by_the_kernels_numbers)
{
    load("pack:2 [numa(indexes=5,2)] core:2 pu:1(indexes=0,2,1,3)");
    assert_int_equal(home_of(1 << 2), 1 << 5);
    assert_int_equal(home_of(1 << 1), 1 << 2);
    assert_int_equal(spare(1 << 1, 1 << 1, 0), 3);
}

TEST(there_is_no_preference_without_a_choice)
{
    load(TWO_SOCKETS);
    assert_int_equal(home_of(0xffff), 0);
    assert_int_equal(home_of(0x0180), 0);
    assert_int_equal(home_of(1 << 20), 0);
    load("pack:2 core:2 pu:1");
    assert_int_equal(home_of(1), 0);
}

TEST(both_kinds_of_memory_beside_a_cpu_are_home)
{
    load("pack:2 [numa] [numa] core:2 pu:1");
    assert_int_equal(home_of(1 << 3), 12);
}

TEST(the_spare_cpu_is_on_the_nearest_idle_core)
{
    load(TWO_SOCKETS);
    assert_int_equal(spare(0x0001, 0x0001, 0), 2);
    assert_int_equal(spare(0x0001, 0x0005, 0), 4);
    assert_int_equal(spare(0x0001, 0x0055, 0), 8);
    assert_int_equal(spare(0x1000, 0x1001, 0), 14);
}

TEST(with_no_idle_core_it_is_the_pes_own_sibling)
{
    load(TWO_SOCKETS);
    assert_int_equal(spare(0x0010, 0x5555, 2), 5);
    assert_int_equal(spare(0x0010, 0x7fff, 2), -1); /* which would serve 15 PEs */
    assert_int_equal(spare(0x0010, 0xffff, 2), -1);
}

TEST(pes_spread_over_equally_good_cpus)
{
    load("pack:1 core:6 pu:1");
    for (int rank = 0; rank < 4; rank++)
        assert_int_equal(spare(1U << rank, 0xf, rank), 4 + rank % 2);
}

TEST(no_spare_cpu_gets_more_than_a_few_pes)
{
    load("pack:1 l3:2 core:8 pu:1");
    for (int pes = 1; pes <= 16; pes++) {
        int threads[16] = {0};
        int moved = 0;
        for (int rank = 0; rank < pes; rank++) {
            int cpu = spare(1U << rank, (1U << pes) - 1, rank);
            moved += cpu >= 0;
            assert_true(cpu < 0 || (cpu >= pes && ++threads[cpu] <= 3));
        }
        assert_int_equal(moved, pes <= 10 ? pes : 0);
    }
}

static uint32_t position_of(uint64_t mask)
{
    cpu_set_t cpus = set_of(mask);
    return iso_topo_position(&cpus);
}

TEST(a_position_names_the_parts_that_hold_all_the_cpus)
{
    load(TWO_SOCKETS);
    assert_int_equal(position_of(0x0001), 0x010101);
    assert_int_equal(position_of(0x0030), 0x010102);
    assert_int_equal(position_of(0x8000), 0x020204);
    assert_int_equal(position_of(0x0f00 | 0x1000), 0x020200);
    assert_int_equal(position_of(0xffff), 0);
}

TEST(a_description_carries_the_topology_to_another_pe)
{
    size_t bytes;
    load(TWO_SOCKETS);
    char *description = iso_topo_describe(&bytes);
    iso_topo_unload();
    assert_true(iso_topo_adopt(description, bytes));
    free(description);
    assert_int_equal(position_of(0x8000), 0x020204);
}

static int nearness(uint64_t cpu_mask, const char *device_mask)
{
    char path[32];
    cpu_set_t cpus = set_of(cpu_mask);
    FILE *file = tmpfile();
    assert_true(file && fputs(device_mask, file) >= 0 && fflush(file) == 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    int result = iso_topo_nearness(&cpus, path);
    fclose(file);
    return result;
}

TEST(a_card_on_the_pes_own_socket_is_nearer)
{
    load(TWO_SOCKETS);
    assert_true(nearness(0x0100, "00000000,0000ff00\n") > nearness(0x0100, "000000ff\n"));
    assert_true(nearness(0x0100, "0f00\n") > nearness(0x0100, "f000\n"));
    assert_int_equal(nearness(0xffff, "ff00\n"), nearness(0xffff, "00ff\n"));
}

TEST(a_topology_that_cannot_be_loaded_is_none)
{
    iso_topo_unload();
    assert_false(iso_topo_load("nonsense:2"));
    assert_true(iso_topo_load("core:2 pu:1"));
    iso_topo_unload();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bound_pe_is_at_home_beside_its_cpus),
        cmocka_unit_test(nodes_and_cpus_go_by_the_kernels_numbers),
        cmocka_unit_test(there_is_no_preference_without_a_choice),
        cmocka_unit_test(both_kinds_of_memory_beside_a_cpu_are_home),
        cmocka_unit_test(the_spare_cpu_is_on_the_nearest_idle_core),
        cmocka_unit_test(with_no_idle_core_it_is_the_pes_own_sibling),
        cmocka_unit_test(pes_spread_over_equally_good_cpus),
        cmocka_unit_test(no_spare_cpu_gets_more_than_a_few_pes),
        cmocka_unit_test(a_position_names_the_parts_that_hold_all_the_cpus),
        cmocka_unit_test(a_description_carries_the_topology_to_another_pe),
        cmocka_unit_test(a_card_on_the_pes_own_socket_is_nearer),
        cmocka_unit_test(a_topology_that_cannot_be_loaded_is_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
