/* Uses a block and a static, and reports on the heap. With "whole", the block is the capacity. */
#include "probe.h"

#include <locale.h>

static long variables[2];

int main(int argc, char **argv)
{
    if (getenv("TEST_COMMA_LOCALE"))
        CHECK(setlocale(LC_ALL, "") && strcmp(localeconv()->decimal_point, ",") == 0);
    shmem_init();
    bool whole = argc > 1 && strcmp(argv[1], "whole") == 0;
    size_t bytes = whole ? heap_info().capacity : 4096;
    void *block = shmem_malloc(bytes);
    if (bytes > 0)
        check_ends(block, bytes);
    if (whole)
        CHECK(shmem_malloc(1) == NULL);
    check_ends(variables, sizeof variables);
    report(block);
    shmem_free(block);
    shmem_finalize();
    return 0;
}
