/* A radix sort with a plain put for each element. Prints the seconds that one sort takes. */
#include "radix.h"

#include <shmem.h>

static long counts[DIGITS];
static long places[DIGITS];
static long faults;

static void pass(const struct element *from, struct element *to, size_t count, int shift,
                 long *all_counts)
{
    static struct next {
        uint32_t index;
        int pe;
    } next[DIGITS];
    count_digits(from, count, shift, counts);
    shmem_long_fcollect(SHMEM_TEAM_WORLD, all_counts, counts, DIGITS);
    find_places(all_counts, shmem_n_pes(), shmem_my_pe(), places);
    for (size_t digit = 0; digit < DIGITS; digit++)
        next[digit] = (struct next){(uint32_t)((size_t)places[digit] % count),
                                    (int)((size_t)places[digit] / count)};
    for (size_t i = 0; i < count; i++) {
        struct next *place = &next[digit_of(from[i], shift)];
        shmem_putmem(&to[place->index], &from[i], sizeof *from, place->pe);
        if (++place->index == count)
            *place = (struct next){0, place->pe + 1};
    }
    shmem_barrier_all();
}

int main(int argc, char **argv)
{
    size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 2000000;
    shmem_init();
    int me = shmem_my_pe();
    struct element *arrays[] = {need(shmem_malloc(count * sizeof **arrays)),
                                need(shmem_malloc(count * sizeof **arrays))};
    long *all_counts = need(shmem_malloc((size_t)shmem_n_pes() * sizeof counts));
    double best = 1e9;
    for (int sort = 0; sort < SORTS; sort++) {
        fill(arrays[0], count, me);
        shmem_barrier_all();
        double began = now();
        for (int i = 0; i < 64 / DIGIT_BITS; i++)
            pass(arrays[i % 2], arrays[1 - i % 2], count, i * DIGIT_BITS, all_counts);
        best = now() - began < best ? now() - began : best;
    }
    faults = count_faults(arrays[0], count, me,
                          me ? shmem_uint64_g(&arrays[0][count - 1].key, me - 1) : 0);
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &faults, &faults, 1);
    if (me == 0)
        printf("seconds %.6f\n", best);
    shmem_finalize();
    return faults != 0;
}
