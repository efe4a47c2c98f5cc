/* Sizes, rounding and arithmetic that reports overflow. */
#ifndef ISO_ARITH_H
#define ISO_ARITH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/assert.h"
#include "base/compiler.h"

_Static_assert(sizeof(long) == 8 && sizeof(void *) == 8, "Isoheap needs a 64-bit system");

#define ISO_KIB ((size_t)1 << 10)
#define ISO_MIB ((size_t)1 << 20)
#define ISO_GIB ((size_t)1 << 30)

static inline size_t iso_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t iso_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline bool iso_is_power_of_two(size_t value)
{
    return value != 0 && (value & (value - 1)) == 0;
}

/* `value` is not zero. */
static inline unsigned iso_log2(size_t value)
{
    ISO_ASSERT(value != 0);
    return 63U - (unsigned)__builtin_clzl(value);
}

/* In both, `unit` is a power of two. */
static inline size_t iso_round_down(size_t value, size_t unit)
{
    ISO_ASSERT(iso_is_power_of_two(unit));
    return value & ~(unit - 1);
}

static inline size_t iso_round_up(size_t value, size_t unit)
{
    return iso_round_down(value + unit - 1, unit);
}

/* Overflow gives SIZE_MAX, which no range check or allocation accepts. */
static inline size_t iso_saturating_mul(size_t a, size_t b)
{
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t iso_saturating_add(size_t a, size_t b)
{
    size_t sum;
    return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}

/* Whether [offset, offset + bytes) lies within [0, limit). */
static inline bool iso_fits(size_t offset, size_t bytes, size_t limit)
{
    return offset <= limit && bytes <= limit - offset;
}

/* A bijection whose every output bit depends on every input bit (the SplitMix64 finaliser). */
static inline uint64_t iso_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9U;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebU;
    return value ^ (value >> 31);
}

static inline uint64_t iso_hash(uint64_t hash, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        hash = iso_mix(hash + 1 + ((const unsigned char *)data)[i]);
    return hash;
}

#endif
