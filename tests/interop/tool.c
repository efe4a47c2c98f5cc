/* A profiling tool: counts calls, and prints "ROUTINE COUNT" for each as the program ends. With
 * ONLY_PUT it wraps a single routine, and so learns nothing of start-up. */
#include <pshmem.h>
#include <stdio.h>

static struct {
    const char *routine;
    long calls;
} counts[16];

static void count(const char *routine)
{
    int i = 0;
    while (counts[i].routine && counts[i].routine != routine)
        i++;
    counts[i].routine = routine;
    counts[i].calls++;
}

__attribute__((destructor)) static void report(void)
{
    for (int i = 0; counts[i].routine; i++)
        printf("%s %ld\n", counts[i].routine, counts[i].calls);
}

void shmem_long_p(long *dest, long value, int pe)
{
    count(__func__);
    pshmem_long_p(dest, value, pe);
}

#ifndef ONLY_PUT
void shmem_init(void)
{
    count(__func__);
    pshmem_init();
}

void shmem_finalize(void)
{
    count(__func__);
    pshmem_finalize();
}

int shmem_my_pe(void)
{
    count(__func__);
    return pshmem_my_pe();
}

int shmem_n_pes(void)
{
    count(__func__);
    return pshmem_n_pes();
}

long shmem_long_g(const long *source, int pe)
{
    count(__func__);
    return pshmem_long_g(source, pe);
}

long shmem_long_atomic_fetch_add(long *dest, long value, int pe)
{
    count(__func__);
    return pshmem_long_atomic_fetch_add(dest, value, pe);
}

void shmem_putmem(void *dest, const void *source, size_t nelems, int pe)
{
    count(__func__);
    pshmem_putmem(dest, source, nelems, pe);
}

void shmem_fence(void)
{
    count(__func__);
    pshmem_fence();
}

void shmem_quiet(void)
{
    count(__func__);
    pshmem_quiet();
}

void shmem_barrier_all(void)
{
    count(__func__);
    pshmem_barrier_all();
}
#endif
