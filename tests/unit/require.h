/* The assertion of code that runs outside cmocka too: in forked processes, and under libFuzzer. */
#ifndef TESTS_REQUIRE_H
#define TESTS_REQUIRE_H

#include <stdio.h>
#include <stdlib.h>

static inline _Noreturn void requirement_failed(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
    abort();
}

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : requirement_failed(__FILE__, __LINE__, #condition))

#endif
