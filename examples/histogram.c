/*
 * A histogram whose bins are spread over all PEs:  histogram [SAMPLES]
 *
 * Each PE takes a share of the samples and counts each with one atomic increment, on whichever PE
 * owns the bin. The owner takes no part. Tiny operations to unpredictable places are the pattern of
 * graph and sparse-matrix codes, and the hardest one for a network.
 */
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_SAMPLES 2000000L
#define MAX_SAMPLES 1000000000000L
#define BINS (1 << 18)

static long wrong_bins; /* summed on PE 0 */

/* A sample depends only on its index, so any PE can work out any of them. */
static int bin_of_sample(long index)
{
    uint64_t bits = (uint64_t)index * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15U;

    /* Like the sum of two dice, this favours the middle bins. */
    return (int)((bits >> 24) % (BINS / 2) + (bits >> 44) % (BINS / 2));
}

/* Bins are dealt out like cards, so that the busy ones do not all fall to one PE. */
static void count_my_samples(long *my_bins, long samples)
{
    const int pes = shmem_n_pes();

    for (long i = shmem_my_pe(); i < samples; i += pes) {
        const int bin = bin_of_sample(i);
        shmem_long_atomic_inc(&my_bins[bin / pes], bin % pes);
    }
}

/* Counts all the samples again without communication, and compares this PE's bins. */
static long count_wrong_bins(const long *my_bins, long samples)
{
    static long expected[BINS];
    const int pes = shmem_n_pes();
    long wrong = 0;

    for (long i = 0; i < samples; i++)
        expected[bin_of_sample(i)]++;
    for (int bin = shmem_my_pe(); bin < BINS; bin += pes)
        wrong += my_bins[bin / pes] != expected[bin];
    return wrong;
}

/* Returns 0 unless the arguments are nothing, or one number in range. */
static long parse_size(int argc, char **argv)
{
    if (argc == 1)
        return DEFAULT_SAMPLES;
    char *rest;
    const long size = strtol(argv[1], &rest, 10);
    return argc == 2 && *rest == '\0' && size >= 1 && size <= MAX_SAMPLES ? size : 0;
}

int main(int argc, char **argv)
{
    shmem_init();
    const int me = shmem_my_pe(), pes = shmem_n_pes();
    const long samples = parse_size(argc, argv);
    if (samples == 0) {
        if (me == 0)
            fprintf(stderr, "usage: histogram [SAMPLES], from 1 to %ld\n", MAX_SAMPLES);
        shmem_finalize();
        return 2;
    }

    long *my_bins = shmem_calloc((size_t)(BINS + pes - 1) / (size_t)pes, sizeof(long));
    if (!my_bins) {
        if (me == 0)
            fputs("histogram: the bins do not fit in the symmetric heap\n", stderr);
        shmem_finalize();
        return 1;
    }
    shmem_barrier_all(); /* Open MPI's calloc can return while another PE is still zeroing */

    count_my_samples(my_bins, samples);
    shmem_barrier_all(); /* completes every PE's increments */

    shmem_long_atomic_add(&wrong_bins, count_wrong_bins(my_bins, samples), 0);
    shmem_barrier_all();
    if (me == 0) {
        printf("histogram: %ld samples, %d bins, %d PEs: %s\n", samples, BINS, pes,
               wrong_bins ? "WRONG" : "verified");
    }
    shmem_free(my_bins);
    shmem_finalize();
    return wrong_bins ? 1 : 0;
}
