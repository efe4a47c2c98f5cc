/* What a put, a get and an atomic do to the target's memory. A neighbour's CPU and the receiver of
 * a batch run this same code, which is why their operations agree. */
#ifndef ISO_MEMORY_H
#define ISO_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/compiler.h"

/* Symmetric memory is addressed as region plus offset, since bases may differ between PEs. */
enum iso_region_id {
    ISO_REGION_HEAP,
    ISO_REGION_ARENA,   /* the library's own symmetric state */
    ISO_REGION_GLOBALS, /* the first of the executable's writable spans */
    /* Constants that hold addresses, which differ between PEs. Read-only. */
    ISO_REGION_RELOCATED = ISO_REGION_GLOBALS + 4,
    ISO_REGION_COUNT,
    /* Other read-only data, whose offset is its address here: every PE's copy is the same. */
    ISO_REGION_CONSTANT
};

struct iso_region {
    char *base;
    size_t size;
};

struct iso_place {
    size_t offset;
    unsigned region;
};

static inline struct iso_place iso_place_plus(struct iso_place place, size_t bytes)
{
    place.offset += bytes;
    return place;
}

/* Different for each place, and the same on all PEs. */
static inline uint64_t iso_place_number(struct iso_place place)
{
    return place.offset * ISO_REGION_COUNT + place.region;
}

/* Regions open, and are registered, in extents: this many bytes, then doubling. */
#define ISO_FIRST_EXTENT ((size_t)64 << 20)

/* Blocks of `block` bytes whose starts lie the given numbers of bytes apart. */
struct iso_strides {
    size_t dest;
    size_t source;
    size_t block;
    size_t count;
};

typedef uint16_t __attribute__((may_alias)) iso_word16;
typedef uint32_t __attribute__((may_alias)) iso_word32;
typedef uint64_t __attribute__((may_alias)) iso_word64;

/* One untorn load of 1, 2, 4 or 8 bytes, after which the writer's earlier stores are visible. */
static inline uint64_t iso_word_load(const void *word, size_t width)
{
    if (width == 8)
        return __atomic_load_n((const iso_word64 *)word, __ATOMIC_ACQUIRE);
    if (width == 4)
        return __atomic_load_n((const iso_word32 *)word, __ATOMIC_ACQUIRE);
    if (width == 2)
        return __atomic_load_n((const iso_word16 *)word, __ATOMIC_ACQUIRE);
    return __atomic_load_n((const uint8_t *)word, __ATOMIC_ACQUIRE);
}

static inline void iso_word_store(void *word, size_t width, uint64_t value)
{
    if (width == 8)
        __atomic_store_n((iso_word64 *)word, value, __ATOMIC_RELEASE);
    else if (width == 4)
        __atomic_store_n((iso_word32 *)word, (uint32_t)value, __ATOMIC_RELEASE);
    else if (width == 2)
        __atomic_store_n((iso_word16 *)word, (uint16_t)value, __ATOMIC_RELEASE);
    else
        __atomic_store_n((uint8_t *)word, (uint8_t)value, __ATOMIC_RELEASE);
}

/* The two sides may be of any alignment; `width` is a constant wherever this is inlined. */
static inline void iso_copy_word(void *dest, const void *source, size_t width)
{
    if (ISO_LIKELY(((uintptr_t)dest | (uintptr_t)source) % width == 0)) {
        iso_word_store(dest, width, iso_word_load(source, width));
        return;
    }
    _Alignas(8) unsigned char word[8];
    if ((uintptr_t)source % width == 0)
        iso_word_store(word, width, iso_word_load(source, width));
    else
        memcpy(word, source, width);
    if ((uintptr_t)dest % width == 0)
        iso_word_store(dest, width, iso_word_load(word, width));
    else
        memcpy(dest, word, width);
}

void iso_copy_large(void *dest, const void *source, size_t bytes);

/* An aligned word is read once and written once, so it can serve as a flag; memcpy promises
 * neither. A put to oneself may overlap its source. */
static inline void iso_copy(void *dest, const void *source, size_t bytes)
{
    if (bytes == 8)
        iso_copy_word(dest, source, 8);
    else if (bytes == 4)
        iso_copy_word(dest, source, 4);
    else if (bytes == 2)
        iso_copy_word(dest, source, 2);
    else if (bytes == 1)
        iso_copy_word(dest, source, 1);
    else if (bytes < 65536)
        memmove(dest, source, bytes);
    else
        iso_copy_large(dest, source, bytes);
}

void iso_copy_strided(void *dest, const void *source, const struct iso_strides *strides);

enum iso_atomic_op {
    ISO_ATOMIC_FETCH,
    ISO_ATOMIC_SET,
    ISO_ATOMIC_SWAP,
    ISO_ATOMIC_COMPARE_SWAP,
    ISO_ATOMIC_ADD,
    ISO_ATOMIC_AND,
    ISO_ATOMIC_OR,
    ISO_ATOMIC_XOR,
    ISO_ATOMIC_OP_COUNT
};

struct iso_atomic {
    enum iso_atomic_op op;
    unsigned width; /* 4 or 8 */
    uint64_t operand;
    uint64_t expected; /* of a compare-and-swap */
};

/* Only x86 has atomics on a misaligned word. */
static inline bool iso_atomic_can_reach(const void *word, size_t width)
{
#if defined(__x86_64__)
    (void)word, (void)width;
    return true;
#else
    return (uintptr_t)word % width == 0;
#endif
}

/* Returns the old value, except for a set. */
uint64_t iso_atomic_apply(void *word, const struct iso_atomic *atomic);

/* Orders earlier stores before later loads too. Any locked instruction does on x86, several times
 * faster than mfence. */
static inline void iso_full_fence(void)
{
#if defined(__x86_64__)
    __asm__ volatile("lock orl $0, (%%rsp)" ::: "memory", "cc");
#else
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

#endif
