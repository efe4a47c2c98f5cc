/* What the Fortran entry points share. Each one reads its arguments, which come by reference, and
 * makes the call that its C counterpart makes. tools/apigen/fortran.py gives them their symbols. */
#ifndef ISO_FORTRAN_BINDING_H
#define ISO_FORTRAN_BINDING_H

#include "base/log.h"
#include "runtime/api/api.h"

typedef int iso_logical; /* a default LOGICAL: 0 or 1 */

typedef void (*iso_fortran_body)(const int *i); /* of shmemx_forall */

/* A CFI_cdesc_t. The Fortran standard fixes its first three members, and the rest is gfortran's. */
struct iso_descriptor {
    void *base;
    size_t element_size;
    int version;
    int8_t rank;
    int8_t attribute;
    int16_t type;
    struct {
        ptrdiff_t lower_bound;
        ptrdiff_t extent; /* -1 for the last of an assumed-size array */
        ptrdiff_t stride; /* in bytes */
    } dimensions[];
};

/* For a buffer that is used after the call has returned, and so cannot be passed as a copy. */
static inline void *iso_without_gaps(const struct iso_descriptor *array, const char *name)
{
    bool has_gaps = false;
    ptrdiff_t bytes = (ptrdiff_t)array->element_size;
    for (int i = 0; i < array->rank; i++) {
        has_gaps |= array->dimensions[i].extent > 1 && array->dimensions[i].stride != bytes;
        bytes *= array->dimensions[i].extent;
    }
    if (ISO_UNLIKELY(has_gaps && bytes != 0))
        iso_fatal("%s is an array section with gaps, whose copy would be gone before the transfer "
                  "completes; pass a contiguous array, or use the blocking or the strided routine",
                  name);
    return array->base;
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
