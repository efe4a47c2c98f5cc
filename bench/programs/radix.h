/* What the two forms of the radix sort share. Each PE has `count` elements, and after each pass all
 * are in order of one more digit, and spread evenly again. */
#ifndef RADIX_H
#define RADIX_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DIGIT_BITS 16
#define DIGITS (1 << DIGIT_BITS)
#define SORTS 3 /* the best counts */

struct element {
    uint64_t key;
    uint64_t origin;
};

static inline uint64_t key_of(uint64_t origin)
{
    origin = (origin ^ origin >> 30) * 0xbf58476d1ce4e5b9 + 1;
    origin = (origin ^ origin >> 27) * 0x94d049bb133111eb;
    return origin ^ origin >> 31;
}

static inline size_t digit_of(struct element element, int shift)
{
    return (element.key >> shift) % DIGITS;
}

static inline void *need(void *memory)
{
    if (!memory) {
        fputs("radix: out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

static inline void fill(struct element *elements, size_t count, int me)
{
    for (size_t i = 0, origin = (size_t)me * count; i < count; i++, origin++)
        elements[i] = (struct element){key_of(origin), origin};
}

static inline void count_digits(const struct element *elements, size_t count, int shift,
                                long *counts)
{
    memset(counts, 0, DIGITS * sizeof *counts);
    for (size_t i = 0; i < count; i++)
        counts[digit_of(elements[i], shift)]++;
}

/* From every PE's counts: the place in the whole array of this PE's first element with each digit.
 */
static inline void find_places(const long *all_counts, int pes, int me, long *places)
{
    for (long digit = 0, place = 0; digit < DIGITS; digit++)
        for (long pe = 0; pe < pes; place += all_counts[pe++ * DIGITS + digit])
            if (pe == me)
                places[digit] = place;
}

/* Summed over the PEs, this is 0 if all are in order and none is lost. `before` is the last key of
 * the PE before. */
static inline long count_faults(const struct element *elements, size_t count, int me,
                                uint64_t before)
{
    long sum = 0;
    for (size_t i = 0; i < count; before = elements[i++].key) {
        if (elements[i].key < before || elements[i].key != key_of(elements[i].origin))
            return 1L << 50;
        sum += (long)elements[i].origin - (long)((size_t)me * count + i);
    }
    return sum;
}

static inline double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

#endif
