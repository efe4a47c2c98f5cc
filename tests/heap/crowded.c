/* crowded PE FIRST STEP COUNT: that PE has marked pages there before the heap is placed. */
#include "probe.h"

int main(int argc, char **argv)
{
    const char *rank = getenv("PMIX_RANK");
    if (argc != 5 || !rank)
        return 2;
    uintptr_t first = strtoul(argv[2], NULL, 0);
    size_t step = strtoul(argv[3], NULL, 0);
    size_t count = strcmp(rank, argv[1]) == 0 ? strtoul(argv[4], NULL, 0) : 0;
    for (size_t i = 0; i < count; i++) {
        size_t *page = mmap((void *)(first + i * step), 1, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK((uintptr_t)page == first + i * step);
        *page = ~i;
    }

    shmem_init();
    void *block = shmem_malloc(MIB);
    check_ends(block, MIB);
    report(block);
    shmem_finalize();
    for (size_t i = 0; i < count; i++)
        CHECK_EQUAL(*(size_t *)(first + i * step), ~i);
    return 0;
}
