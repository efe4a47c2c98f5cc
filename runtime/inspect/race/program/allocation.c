/* Memory that passes between threads through malloc. The detector allocates too, so it must ignore
 * a signal handler that has interrupted one of these. */
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>

#include "runtime/inspect/race/program/next.h"

/* dlsym may itself call these. It does without a block, and it is all right to lose one. */
static _Thread_local volatile bool is_looking_up __attribute__((tls_model("initial-exec")));

#define LOOK_UP(name)                                                                              \
    static __typeof__(&(name)) known;                                                              \
    __typeof__(&(name)) next = __atomic_load_n(&known, __ATOMIC_RELAXED);                          \
    if (!next && !is_looking_up) {                                                                 \
        is_looking_up = true;                                                                      \
        __atomic_store_n(&known, next = NEXT(name), __ATOMIC_RELAXED);                             \
        is_looking_up = false;                                                                     \
    }

#define ALLOCATOR(type, name, parameters, refusal, ...)                                            \
    type name parameters                                                                           \
    {                                                                                              \
        LOOK_UP(name);                                                                             \
        if (!next)                                                                                 \
            return refusal;                                                                        \
        isoheap_race_pause();                                                                      \
        type result = next(__VA_ARGS__);                                                           \
        isoheap_race_resume();                                                                     \
        return result;                                                                             \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved */

/* clang-format off */
ALLOCATOR(void *, malloc, (size_t bytes), NULL, bytes)
ALLOCATOR(void *, calloc, (size_t count, size_t size), NULL, count, size)
ALLOCATOR(void *, aligned_alloc, (size_t alignment, size_t bytes), NULL, alignment, bytes)
ALLOCATOR(void *, memalign, (size_t alignment, size_t bytes), NULL, alignment, bytes)
ALLOCATOR(int, posix_memalign, (void **block, size_t alignment, size_t bytes), ENOMEM,
          block, alignment, bytes)
/* clang-format on */

void free(void *block)
{
    LOOK_UP(free);
    if (!block || !next)
        return;
    isoheap_race_forget(block, malloc_usable_size(block), CALLER);
    isoheap_race_pause();
    next(block);
    isoheap_race_resume();
}

void *realloc(void *block, size_t bytes)
{
    if (block)
        isoheap_race_forget(block, malloc_usable_size(block), CALLER);
    isoheap_race_pause();
    void *moved = NEXT(realloc)(block, bytes);
    isoheap_race_resume();
    return moved;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
