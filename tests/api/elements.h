/* Reads and writes elements of any type as double complex, which holds every test value exactly.
 * An unsigned element takes a negative value modulo its range. */
#ifndef TESTS_ELEMENTS_H
#define TESTS_ELEMENTS_H

#include "../suite/suite.h"
#include "calls.h"

#include <complex.h>

/* The size of each buffer in a call. */
#define BUFFER_BYTES 1024

typedef double complex number;

static inline void *element_at(const struct routine *routine, const void *array, size_t index)
{
    return (char *)array + index * routine->element.size;
}

static inline void store_integer(void *at, size_t size, int64_t value)
{
    if (size == 1)
        *(int8_t *)at = (int8_t)value;
    else if (size == 2)
        *(int16_t *)at = (int16_t)value;
    else if (size == 4)
        *(int32_t *)at = (int32_t)value;
    else
        memcpy(at, (const int64_t[]){value, ~value}, size);
}

static inline void store(const struct routine *routine, void *array, size_t index, number value)
{
    void *at = element_at(routine, array, index);
    size_t size = routine->element.size;
    if (routine->element.kind == COMPLEX && size == sizeof(float complex))
        *(float complex *)at = (float complex)value;
    else if (routine->element.kind == COMPLEX)
        *(double complex *)at = value;
    else if (routine->element.kind != REAL)
        store_integer(at, size, (int64_t)creal(value));
    else if (size == sizeof(float))
        *(float *)at = (float)creal(value);
    else if (size == sizeof(double))
        *(double *)at = creal(value);
    else
        *(long double *)at = creal(value);
}

static inline bool equals(const struct routine *routine, const void *array, size_t index,
                          number value)
{
    const void *at = element_at(routine, array, index);
    size_t size = routine->element.size;
    if (routine->element.kind == REAL && size > sizeof(double))
        return *(const long double *)at == creal(value); /* its padding may hold anything */
    _Alignas(16) unsigned char expected[16];
    store(routine, expected, 0, value);
    return memcmp(at, expected, size) == 0;
}

static inline bool less(const struct routine *routine, number a, number b)
{
    if (routine->element.kind == UNSIGNED)
        return (uint64_t)(int64_t)creal(a) < (uint64_t)(int64_t)creal(b);
    return creal(a) < creal(b);
}

/* The integer, dressed so that a routine for another kind of element would spoil it. */
static inline number typical(const struct routine *routine, int value)
{
    if (routine->element.kind == COMPLEX)
        return value + 0.5 + 0.25 * I * (2 * value + 1);
    return routine->element.kind == REAL ? value + 0.5 : value;
}

/* A value of either sign that tells PEs and positions apart. */
static inline number sample(const struct routine *routine, int pe, size_t index)
{
    int magnitude = 1 + 3 * (int)index + pe;
    return typical(routine, (index + (size_t)pe) % 2 ? magnitude : -magnitude);
}

static inline void store_samples(const struct routine *routine, void *array, int pe)
{
    for (size_t i = 0; i < BUFFER_BYTES / 16; i++)
        store(routine, array, i, sample(routine, pe, i));
}

/* Checks an element and blanks it, so that the caller can then demand a blank buffer. */
static inline void consume(const struct routine *routine, void *array, size_t index, number value)
{
    CHECK(equals(routine, array, index, value));
    memset(element_at(routine, array, index), BLANK, routine->element.size);
}

#endif
