#include "base/memory.h"

void iso_copy_large(void *dest, const void *source, size_t bytes)
{
    memmove(dest, source, bytes);
    /* The C library may have used non-temporal stores, which a release fence does not order. */
#if defined(__x86_64__)
    __builtin_ia32_sfence();
#endif
}

/* With a constant width, each element is one load and one store. */
static inline __attribute__((always_inline)) void
copy_elements(char *dest, const char *source, struct iso_strides strides, size_t width)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < strides.count; i++)
        memmove(dest + i * strides.dest, source + i * strides.source, width);
}

void iso_copy_strided(void *dest, const void *source, const struct iso_strides *strides)
{
    if (strides->dest == strides->block && strides->source == strides->block)
        iso_copy(dest, source, strides->block * strides->count);
    else if (strides->block == 16)
        copy_elements(dest, source, *strides, 16);
    else if (strides->block == 8)
        copy_elements(dest, source, *strides, 8);
    else if (strides->block == 4)
        copy_elements(dest, source, *strides, 4);
    else if (strides->block == 2)
        copy_elements(dest, source, *strides, 2);
    else if (strides->block == 1)
        copy_elements(dest, source, *strides, 1);
    else
        for (size_t i = 0; i < strides->count; i++)
            iso_copy((char *)dest + i * strides->dest, (const char *)source + i * strides->source,
                     strides->block);
}

static uint64_t compare_swap(void *word, const struct iso_atomic *atomic)
{
    if (atomic->width == 8)
        return __sync_val_compare_and_swap((iso_word64 *)word, atomic->expected, atomic->operand);
    return __sync_val_compare_and_swap((iso_word32 *)word, (uint32_t)atomic->expected,
                                       (uint32_t)atomic->operand);
}

/* Acquire and release, because programs build locks and flags from atomics without a fence. */
#define UPDATE(builtin)                                                                            \
    (atomic->width == 8                                                                            \
         ? builtin((iso_word64 *)word, atomic->operand, __ATOMIC_ACQ_REL)                          \
         : builtin((iso_word32 *)word, (uint32_t)atomic->operand, __ATOMIC_ACQ_REL))

uint64_t iso_atomic_apply(void *word, const struct iso_atomic *atomic)
{
    switch (atomic->op) {
    case ISO_ATOMIC_SET:
        iso_word_store(word, atomic->width, atomic->operand);
        return 0;
    case ISO_ATOMIC_SWAP:
        return UPDATE(__atomic_exchange_n);
    case ISO_ATOMIC_COMPARE_SWAP:
        return compare_swap(word, atomic);
    case ISO_ATOMIC_ADD:
        return UPDATE(__atomic_fetch_add);
    case ISO_ATOMIC_AND:
        return UPDATE(__atomic_fetch_and);
    case ISO_ATOMIC_OR:
        return UPDATE(__atomic_fetch_or);
    case ISO_ATOMIC_XOR:
        return UPDATE(__atomic_fetch_xor);
    default:
        iso_full_fence(); /* shmem_fence orders it after earlier stores, but is itself free */
        return iso_word_load(word, atomic->width);
    }
}
