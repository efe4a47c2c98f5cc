/* For memory checkers: a correct program, unless the argument names a mistake for PE 0 to make. */
#include "exchange.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    shmem_init();
    const char *mistake = argc > 1 && shmem_my_pe() == 0 ? argv[1] : "";
    exchange();

    /* A size that is a multiple of the alignment leaves no slack for an overrun to land in. */
    volatile char *odd = shmem_malloc(100), *even = shmem_malloc(128), *next = shmem_malloc(128);
    odd[99] = even[127] = next[0] = 1;
    if (strcmp(mistake, "overrun") == 0)
        odd[100] = 1;
    if (strcmp(mistake, "overrun-aligned") == 0)
        even[128] = 1;

    odd = shmem_realloc((void *)odd, 5000);
    CHECK_EQUAL(odd[99], 1);
    odd[4999] = 1;
    shmem_free((void *)odd);
    if (strcmp(mistake, "use-after-free") == 0)
        odd[0] = 1;

    if (argc == 1 && shmem_my_pe() == 0) { /* the copy for a child takes in what is not a block */
        int status;
        pid_t child = fork();
        if (child == 0)
            _exit(even[127] != 1);
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }

    shmem_free((void *)even);
    shmem_free((void *)next);
    exchange();
    shmem_finalize();
    return 0;
}
