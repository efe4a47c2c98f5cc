/* The node's memory, read from made-up copies of /proc and /sys. */
#include "heap/capacity.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "tests/unit/unit.h"

#define NODE_MEMORY (16 * ISO_GIB)

static char root[32];

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static int make_root(void **state)
{
    (void)state;
    snprintf(root, sizeof root, "/tmp/isoheap-root-XXXXXX");
    assert_non_null(mkdtemp(root));
    put("proc/meminfo", "MemTotal:       16777216 kB\nMemFree:            1024 kB\n"
                        "MemAvailable:    8388608 kB\n");
    return 0;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)file, (void)type, (void)place;
    return remove(path);
}

static int remove_root(void **state)
{
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TEST(without_a_limit_it_is_the_nodes_memory)
{
    assert_int_equal(iso_capacity_node_memory(root), NODE_MEMORY);
    put("proc/self/cgroup", "nonsense\n4:memory:/job\n0::/job\n");
    put("sys/fs/cgroup/job/memory.max", "max\n");
    put("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(iso_capacity_node_memory(root), NODE_MEMORY);
}

TEST(version_2_takes_the_tightest_ancestor)
{
    put("proc/self/cgroup", "0::/slurm/job:7/step\n");
    put("sys/fs/cgroup/other/memory.max", "4096\n");
    put("sys/fs/cgroup/slurm/job:7/step/memory.max", "4294967296\n");
    assert_int_equal(iso_capacity_node_memory(root), 4 * ISO_GIB);
    put("sys/fs/cgroup/slurm/job:7/memory.max", "max\n");
    put("sys/fs/cgroup/slurm/memory.max", "1073741824\n");
    assert_int_equal(iso_capacity_node_memory(root), ISO_GIB);
}

TEST(version_1_follows_the_memory_controller_only)
{
    put("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/job/step\n1:name=systemd:/\n0::/\n");
    put("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "4096\n");
    put("sys/fs/cgroup/memory/job/step/memory.limit_in_bytes", "9223372036854771712\n");
    put("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "2147483648\n");
    assert_int_equal(iso_capacity_node_memory(root), 2 * ISO_GIB);
}

TEST(a_container_finds_its_limit_at_the_root_of_the_mount)
{
    put("proc/self/cgroup", "4:memory:/docker/0123abcd\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "536870912\n");
    assert_int_equal(iso_capacity_node_memory(root), 512 * ISO_MIB);
    put("proc/self/cgroup", "0::/\n");
    put("sys/fs/cgroup/memory.max", "268435456\n");
    assert_int_equal(iso_capacity_node_memory(root), 256 * ISO_MIB);
}

static size_t available(void)
{
    return iso_capacity_available(root, iso_capacity_is_limited(root));
}

TEST(what_a_group_uses_is_not_available_unless_it_is_cache)
{
    assert_int_equal(available(), 8 * ISO_GIB);
    put("proc/self/cgroup", "0::/job/step\n");
    put("sys/fs/cgroup/job/memory.max", "9000\n");
    put("sys/fs/cgroup/job/memory.current", "8000\n");
    put("sys/fs/cgroup/job/memory.stat", "anon 7000\ninactive_file 300\nactive_file 700\n");
    assert_int_equal(available(), 1300);
    put("proc/self/cgroup", "4:memory:/job\n");
    put("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n");
    put("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "5100\n");
    assert_int_equal(available(), 0);
    put("sys/fs/cgroup/memory/job/memory.stat", "inactive_file 1\ntotal_inactive_file 600\n");
    assert_int_equal(available(), 500);
}

TEST(a_group_that_is_throttled_has_no_more_than_that)
{
    put("proc/self/cgroup", "0::/job/step\n");
    put("sys/fs/cgroup/job/step/memory.high", "max\n");
    put("sys/fs/cgroup/job/memory.high", "9000\n");
    put("sys/fs/cgroup/job/memory.current", "8000\n");
    assert_int_equal(iso_capacity_node_memory(root), 9000);
    assert_int_equal(available(), 1000);
    put("sys/fs/cgroup/job/memory.max", "8500\n");
    assert_int_equal(available(), 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(without_a_limit_it_is_the_nodes_memory, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(version_2_takes_the_tightest_ancestor, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(version_1_follows_the_memory_controller_only, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(a_container_finds_its_limit_at_the_root_of_the_mount,
                                        make_root, remove_root),
        cmocka_unit_test_setup_teardown(what_a_group_uses_is_not_available_unless_it_is_cache,
                                        make_root, remove_root),
        cmocka_unit_test_setup_teardown(a_group_that_is_throttled_has_no_more_than_that, make_root,
                                        remove_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
