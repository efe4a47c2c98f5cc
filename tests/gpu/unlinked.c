/* A program that is not linked with a driver. Each PE says whether one was loaded before and after
 * the first use of the hint, and whether it has a device pointer. The block must work either way.
 */
#include <shmemx.h>
#include <string.h>

#include "check.h"

static int has_driver(void)
{
    char line[4400];
    int found = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps))
        found |= strstr(line, "/libcuda.so") || strstr(line, "/libamdhip64.so");
    fclose(maps);
    return found;
}

int main(void)
{
    shmem_init();
    int me = shmem_my_pe();
    int n = shmem_n_pes();
    long *plain = shmem_malloc_with_hints(8, SHMEM_MALLOC_ATOMICS_REMOTE);
    CHECK(plain && !shmemx_device_ptr(plain, me));
    int before = has_driver();

    long *block = shmem_malloc_with_hints(8, SHMEMX_MALLOC_GPU | SHMEM_MALLOC_ATOMICS_REMOTE);
    CHECK(block);
    shmem_long_p(block, me, (me + 1) % n);
    block = shmem_realloc(block, 1 << 20);
    CHECK(block && *block == (me + n - 1) % n);
    void *next = shmemx_device_ptr(block, (me + 1) % n);
    printf("PE %d: before %d, after %d, mine %d, next %d\n", me, before, has_driver(),
           shmemx_device_ptr(block, me) != NULL, next != NULL);
    shmem_free(block);
    shmem_free(plain);
    shmem_finalize();
}
