/* What the Fortran entry points share. Each one reads its arguments, which come by reference, and
 * makes the call that its C counterpart makes. tools/apigen/fortran.py gives them their symbols. */
#ifndef ISO_FORTRAN_BINDING_H
#define ISO_FORTRAN_BINDING_H

#include "runtime/api/api.h"

typedef int iso_logical; /* a default LOGICAL: 0 or 1 */

typedef void (*iso_fortran_body)(const int *i); /* of shmemx_forall */

/* How gfortran, since version 8, passes an array of assumed rank. */
struct iso_descriptor {
    void *base;
    ptrdiff_t offset;
    size_t element_size;
    int version;
    int8_t rank;
    int8_t type;
    int16_t attribute;
    ptrdiff_t span; /* in bytes; for a pointer to a component, the size of its parent */
    struct {
        ptrdiff_t stride; /* in spans */
        ptrdiff_t lower_bound;
        ptrdiff_t upper_bound; /* -1 for the last of an assumed-size array */
    } dimensions[];
};

static inline ptrdiff_t iso_extent_of(const struct iso_descriptor *array, int dimension)
{
    ptrdiff_t last = array->dimensions[dimension].upper_bound;
    ptrdiff_t first = array->dimensions[dimension].lower_bound;
    return last < first ? 0 : last - first + 1;
}

/* sections.c, for an array that has gaps and is not empty. */
void *iso_section_copy(const struct iso_descriptor *array);
void iso_section_release(const struct iso_descriptor *array, void *copy, bool copy_back);

/* The elements side by side: the array itself, or a copy like the one that the compiler makes for a
 * routine that takes an address. A routine that needs symmetric memory refuses either copy. */
static inline void *iso_buffer_open(const struct iso_descriptor *array)
{
    bool has_gaps = false;
    ptrdiff_t bytes = (ptrdiff_t)array->element_size;
    for (int i = 0; i < array->rank; i++) {
        ptrdiff_t extent = iso_extent_of(array, i);
        has_gaps |= extent > 1 && array->dimensions[i].stride * array->span != bytes;
        bytes *= extent;
    }
    return ISO_UNLIKELY(has_gaps && bytes != 0) ? iso_section_copy(array) : array->base;
}

static inline void iso_buffer_close(const struct iso_descriptor *array, void *buffer, bool written)
{
    if (ISO_UNLIKELY(buffer != array->base))
        iso_section_release(array, buffer, written);
}

/* False for any temporary of the compiler's, as those are on the stack or from malloc. */
static inline bool iso_is_lasting(const void *buffer)
{
    struct iso_place place;
    return iso_locate(buffer, 1, &place);
}

/* Fortran aligns a COMPLEX, or anything in COMMON, to as little as one 4-byte storage unit. So
 * arrays go down as units, and the checker asks for no more alignment than that. */
static inline uint32_t iso_unit_of(size_t width)
{
    return width < 4 ? (uint32_t)width : 4;
}

/* A negative count becomes a size that overflows, which is reported. */
static inline size_t iso_units_in(int count, size_t width)
{
    return (size_t)count * (width / iso_unit_of(width));
}

static inline struct iso_pattern iso_pattern_in_units(size_t width, int dst, int sst, int count)
{
    if (dst < 1 || sst < 1) /* for the message to have the program's own numbers */
        return (struct iso_pattern){width, dst, sst, 1, (size_t)count};
    ptrdiff_t units = (ptrdiff_t)iso_units_in(1, width);
    return (struct iso_pattern){iso_unit_of(width), dst * units, sst * units, (size_t)units,
                                (size_t)count};
}

/* heap.c. These return the standard's codes; with `must_succeed`, an error ends the job. */
int iso_fortran_allocate(intptr_t *address, int words, bool must_succeed);
int iso_fortran_resize(intptr_t *address, int words, bool must_succeed);
int iso_fortran_free(intptr_t address, bool must_succeed);

#endif
