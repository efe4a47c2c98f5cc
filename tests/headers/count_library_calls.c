/* Prints how many of three operations reached the library. The linker's --wrap does the counting,
 * because defining the routines here would itself turn inlining off. */
#include "check.h"

static int calls;

#define WRAP(name)                                                                                 \
    void __real_##name##_p(long *, long, int);                                                     \
    long __real_##name##_g(const long *, int);                                                     \
    long __real_##name##_atomic_fetch_add(long *, long, int);                                      \
    void __wrap_##name##_p(long *dest, long value, int pe)                                         \
    {                                                                                              \
        calls++;                                                                                   \
        __real_##name##_p(dest, value, pe);                                                        \
    }                                                                                              \
    long __wrap_##name##_g(const long *source, int pe)                                             \
    {                                                                                              \
        calls++;                                                                                   \
        return __real_##name##_g(source, pe);                                                      \
    }                                                                                              \
    long __wrap_##name##_atomic_fetch_add(long *dest, long value, int pe)                          \
    {                                                                                              \
        calls++;                                                                                   \
        return __real_##name##_atomic_fetch_add(dest, value, pe);                                  \
    }

WRAP(shmem_long)
WRAP(pshmem_long)

static void operate(long *word)
{
    int other = 1 - shmem_my_pe();
    calls = 0;
    shmem_long_p(word, 40, other);
    shmem_quiet();
    CHECK_EQUAL(shmem_long_atomic_fetch_add(word, 2, other), 40);
    CHECK_EQUAL(shmem_long_g(word, other), 42);
    printf("%d\n", calls);
}

int main(void)
{
    static long static_word;
    shmem_init();
    long *heap_word = shmem_malloc(sizeof *heap_word);
    CHECK(heap_word != NULL);
    operate(heap_word);
    operate(&static_word);
    shmem_free(heap_word);
    shmem_finalize();
    return 0;
}
