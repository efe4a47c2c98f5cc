/* huge malloc|calloc MIB: prints how many MiB of such a block are on huge pages, by the library's
 * count and by the kernel's, and whether the neighbour's mapping refuses them. */
#include "probe.h"

static bool refuses_huge_pages(const void *address)
{
    char line[512];
    bool inside = false;
    bool refuses = false;
    FILE *maps = fopen("/proc/self/smaps", "r");
    while (maps && fgets(line, sizeof line, maps)) {
        char *dash;
        uintptr_t start = strtoul(line, &dash, 16);
        if (*dash == '-')
            inside =
                start <= (uintptr_t)address && (uintptr_t)address < strtoul(dash + 1, NULL, 16);
        refuses |= inside && strncmp(line, "VmFlags:", 8) == 0 && strstr(line, " nh");
    }
    CHECK(maps && fclose(maps) == 0);
    return refuses;
}

/* Asks the kernel directly. */
static bool kernel_can_collapse(void)
{
    enum {
        COLLAPSE = 25
    };
    int fd = memfd_create("probe", 0);
    char *room = mmap(NULL, 4 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(room != MAP_FAILED && ftruncate(fd, 2 * MIB) == 0);
    char *page = room + -(uintptr_t)room % (2 * MIB);
    CHECK(mmap(page, 2 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == page);
    *page = 1;
    return madvise(page, 2 * MIB, COLLAPSE) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return !kernel_can_collapse();
    size_t bytes = strtoul(argv[2], NULL, 10) * MIB;
    shmem_init();
    char *block = strcmp(argv[1], "calloc") == 0 ? shmem_calloc(bytes, 1) : shmem_malloc(bytes);
    for (size_t at = 0; at < bytes; at += MIB)
        block[at] = 1;
    shmemx_heap_info_t info = heap_info();
    CHECK_EQUAL(info.page_size, info.huge_bytes ? 2 * MIB : (size_t)getpagesize());
    printf("%zu %zu %d\n", info.huge_bytes / MIB,
           proc_bytes("/proc/self/smaps_rollup", "ShmemPmdMapped:") / MIB,
           refuses_huge_pages(shmem_ptr(block, next_pe())));
    check_ends(block, bytes);
    shmem_free(block);
    if (bytes >= 32 * MIB)
        EVENTUALLY(heap_info().huge_bytes == 0);
    shmem_finalize();
    return 0;
}
