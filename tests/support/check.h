/* The assertion of the multi-PE test programs: a failure names its place and ends the whole job. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check_failed(const char *file, int line, const char *what)
{
    int initialized = 0;
    shmem_query_initialized(&initialized);
    fprintf(stderr, "%s:%d: PE %d: failed: %s\n", file, line, initialized ? shmem_my_pe() : -1,
            what);
    if (initialized)
        shmem_global_exit(1);
    exit(1);
}

static inline void check_equal(const char *file, int line, const char *what, long long actual,
                               long long expected)
{
    if (actual == expected)
        return;
    fprintf(stderr, "%s:%d: got %lld, expected %lld\n", file, line, actual, expected);
    check_failed(file, line, what);
}

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define CHECK_EQUAL(actual, expected)                                                              \
    check_equal(__FILE__, __LINE__, #actual " == " #expected, (long long)(actual),                 \
                (long long)(expected))

#endif
