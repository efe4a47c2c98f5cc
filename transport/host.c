#include "transport/host.h"

#include <dirent.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/log.h"
#include "base/os.h"

static size_t count_entries(const char *path)
{
    DIR *folder = opendir(path);
    size_t count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    if (folder)
        closedir(folder);
    return count;
}

bool iso_host_has_rdma_device(void)
{
    return count_entries("/sys/class/infiniband") > 0;
}

bool iso_host_names_rdma_device(const char *list)
{
    static const char separators[] = ", \t\r\n";
    if (strchr(list, ':'))
        return true;
    while (*(list += strspn(list, separators))) {
        char path[PATH_MAX];
        size_t length = strcspn(list, separators);
        snprintf(path, sizeof path, "/sys/class/infiniband/%.*s/ports", (int)length, list);
        if (access(path, F_OK) == 0)
            return true;
        list += length;
    }
    return false;
}

/* The capability counts only in the first user namespace, which maps every id. */
static bool may_pin_anything(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    char map[128];
    return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective >> CAP_IPC_LOCK & 1) &&
           (!iso_read_text("/proc/self/uid_map", map, sizeof map) || strstr(map, "4294967295"));
}

size_t iso_host_pin_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || may_pin_anything())
        return SIZE_MAX;
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return limit.rlim_cur == RLIM_INFINITY ? SIZE_MAX : limit.rlim_cur;
}

bool iso_host_copies_pinned_pages(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "5.12") >= 0;
}

void iso_host_allow_descriptors(size_t more)
{
    struct rlimit limit;
    size_t wanted = count_entries("/proc/self/fd") + more;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted)
        return;
    limit.rlim_cur = iso_min(wanted, limit.rlim_max);
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
        iso_debug("cannot raise the limit on descriptors to %zu: %m", wanted);
}

size_t iso_host_descriptor_limit(void)
{
    return (size_t)sysconf(_SC_OPEN_MAX);
}
