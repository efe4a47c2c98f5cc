#include "base/mappings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cancellation.h"
#include "base/os.h"

/* A call that failed may have given up several that it had made. */
#define NEAR_LIMIT 300

static struct iso_mapping parse(const char *line)
{
    char *at;
    struct iso_mapping mapping = {.start = strtoul(line, &at, 16)};
    mapping.end = strtoul(at + 1, &at, 16);
    mapping.protection = (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) |
                         (at[3] == 'x' ? PROT_EXEC : 0);
    mapping.is_shared = at[4] == 's';
    mapping.offset = strtoull(at + 5, &at, 16);
    at += 1 + strcspn(at + 1, " "); /* the device */
    mapping.inode = strtoull(at, &at, 10);
    mapping.name = at + strspn(at, " ");
    return mapping;
}

bool iso_mappings_visit(void (*visit)(struct iso_mapping mapping, void *argument), void *argument)
{
    ISO_NO_CANCELLATION;
    int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char text[4096];
    char line[160] = "";
    size_t length = 0;
    ssize_t got;
    while ((got = read(fd, text, sizeof text)) > 0) {
        for (ssize_t i = 0; i < got; i++) {
            if (text[i] == '\n') {
                line[length] = '\0';
                visit(parse(line), argument);
                length = 0;
            } else if (length < sizeof line - 1) {
                line[length++] = text[i];
            }
        }
    }
    close(fd);
    return got == 0;
}

static void count(struct iso_mapping mapping, void *total)
{
    (void)mapping;
    ++*(uint64_t *)total;
}

void iso_mappings_explain_failure(void)
{
    uint64_t limit;
    uint64_t total = 0;
    if (!strstr(iso_failure(), "max_map_count") &&
        iso_read_number("/proc/sys/vm/max_map_count", "", &limit) &&
        iso_mappings_visit(count, &total) && total + NEAR_LIMIT >= limit)
        iso_describe_failure(
            "the process has about as many mappings as vm.max_map_count=%u allows, "
            "so make fewer or raise that with sysctl; it shows as: %s",
            (unsigned)limit, iso_failure());
}
