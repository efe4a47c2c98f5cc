#include "heap/capacity.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "base/os.h"

/* A limit on any ancestor applies. In a container the path may not exist, because the mount's root
 * is the container's own group; walking up reaches that too. */
static size_t tightest_limit(const char *root, const char *mount, char *group, const char *file)
{
    size_t limit = SIZE_MAX;
    for (;;) {
        char path[2 * PATH_MAX];
        uint64_t value;
        snprintf(path, sizeof path, "%s/sys/fs/cgroup%s%s/%s", root, mount, group, file);
        if (iso_read_number(path, "", &value)) /* "max" is not a number */
            limit = iso_min(limit, value);
        char *slash = strrchr(group, '/');
        if (!slash)
            return limit;
        *slash = '\0';
    }
}

/* A line is "id:controllers:path", with no controllers in version 2. */
static size_t limit_of_line(const char *root, char *line)
{
    line[strcspn(line, "\n")] = '\0';
    char *controllers = strchr(line, ':');
    char *group = controllers ? strchr(++controllers, ':') : NULL;
    if (!group)
        return SIZE_MAX;
    *group++ = '\0';
    if (*controllers == '\0')
        return tightest_limit(root, "", group, "memory.max");
    if (strstr(controllers, "memory"))
        return tightest_limit(root, "/memory", group, "memory.limit_in_bytes");
    return SIZE_MAX;
}

size_t iso_capacity_node_memory(const char *root)
{
    char text[PATH_MAX];
    uint64_t kib;
    snprintf(text, sizeof text, "%s/proc/meminfo", root);
    size_t memory = iso_read_number(text, "MemTotal:", &kib)
                        ? kib * ISO_KIB
                        : (size_t)sysconf(_SC_PHYS_PAGES) * iso_page_size();

    snprintf(text, sizeof text, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(text, "re");
    if (!groups)
        return memory;
    while (fgets(text, sizeof text, groups))
        memory = iso_min(memory, limit_of_line(root, text));
    fclose(groups);
    return memory;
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
