#include "heap/capacity.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "base/os.h"

/* The files of one version of cgroups. */
struct controller {
    const char *mount;
    const char *limit;
    const char *throttle; /* above this the group is slowed down; NULL if there is no such file */
    const char *usage;
    const char *cache; /* in memory.stat: what the kernel would drop first */
};

static const struct controller version_1 = {"/memory", "memory.limit_in_bytes", NULL,
                                            "memory.usage_in_bytes", "total_inactive_file "};
static const struct controller version_2 = {"", "memory.max", "memory.high", "memory.current",
                                            "inactive_file "};

/* Of one group's memory, in bytes. */
typedef size_t measure(const char *folder, const struct controller *files);

static uint64_t read_or(uint64_t otherwise, const char *folder, const char *file, const char *key)
{
    char path[3 * PATH_MAX];
    uint64_t value;
    snprintf(path, sizeof path, "%s/%s", folder, file);
    return iso_read_number(path, key, &value) ? value : otherwise;
}

static size_t limit_of(const char *folder, const struct controller *files)
{
    size_t limit = read_or(SIZE_MAX, folder, files->limit, ""); /* "max" is not a number */
    return files->throttle ? iso_min(limit, read_or(SIZE_MAX, folder, files->throttle, "")) : limit;
}

static size_t room_in(const char *folder, const struct controller *files)
{
    size_t limit = limit_of(folder, files);
    if (limit > PTRDIFF_MAX / 2) /* version 1 has a vast number for none */
        return SIZE_MAX;
    size_t usage = read_or(0, folder, files->usage, "");
    usage -= iso_min(usage, read_or(0, folder, "memory.stat", files->cache));
    return limit - iso_min(usage, limit);
}

/* A limit on any ancestor applies. In a container the path may not exist, because the mount's root
 * is the container's own group; walking up reaches that too. */
static size_t least_of_ancestors(const char *root, const struct controller *files, char *group,
                                 measure *bytes_of)
{
    size_t least = SIZE_MAX;
    for (;;) {
        char folder[2 * PATH_MAX];
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root, files->mount, group);
        least = iso_min(least, bytes_of(folder, files));
        char *slash = strrchr(group, '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

/* A line is "id:controllers:path", with no controllers in version 2. */
static size_t least_of_line(const char *root, char *line, measure *bytes_of)
{
    line[strcspn(line, "\n")] = '\0';
    char *controllers = strchr(line, ':');
    char *group = controllers ? strchr(++controllers, ':') : NULL;
    if (!group)
        return SIZE_MAX;
    *group++ = '\0';
    if (*controllers == '\0')
        return least_of_ancestors(root, &version_2, group, bytes_of);
    if (strstr(controllers, "memory"))
        return least_of_ancestors(root, &version_1, group, bytes_of);
    return SIZE_MAX;
}

static size_t least_of_groups(const char *root, measure *bytes_of)
{
    char text[PATH_MAX];
    size_t least = SIZE_MAX;
    snprintf(text, sizeof text, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(text, "re");
    if (!groups)
        return least;
    while (fgets(text, sizeof text, groups))
        least = iso_min(least, least_of_line(root, text, bytes_of));
    fclose(groups);
    return least;
}

static size_t total_memory(const char *root)
{
    size_t bytes = read_or(0, root, "proc/meminfo", "MemTotal:") * ISO_KIB;
    return bytes ? bytes : (size_t)sysconf(_SC_PHYS_PAGES) * iso_page_size();
}

size_t iso_capacity_node_memory(const char *root)
{
    return iso_min(total_memory(root), least_of_groups(root, limit_of));
}

bool iso_capacity_is_limited(const char *root)
{
    return least_of_groups(root, limit_of) < total_memory(root);
}

size_t iso_capacity_available(const char *root, bool is_limited)
{
    size_t bytes = read_or(0, root, "proc/meminfo", "MemAvailable:") * ISO_KIB;
    return is_limited ? iso_min(bytes, least_of_groups(root, room_in)) : bytes;
}

/* Half of what is left stays for the program's own malloc and threads. */
static size_t address_space_allowance(void)
{
    struct rlimit limit;
    uint64_t used_kib = 0;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return SIZE_MAX;
    iso_read_number("/proc/self/status", "VmSize:", &used_kib);
    return (limit.rlim_cur - iso_min(used_kib * ISO_KIB, limit.rlim_cur)) / 2;
}

size_t iso_capacity_default(int local_pes, const struct iso_heap_config *layout)
{
    size_t allowance = address_space_allowance();
    if (iso_under_valgrind()) /* it takes time over every page that is mapped */
        allowance = iso_min(allowance, 4 * ISO_GIB);
    size_t capacity = iso_min(iso_capacity_node_memory("") / (size_t)local_pes,
                              iso_heap_capacity_within(layout, allowance / (size_t)local_pes));
    return iso_max(iso_round_down(capacity, ISO_LEAST_FRAME), ISO_LEAST_FRAME);
}
