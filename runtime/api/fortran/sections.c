/* Copies of array sections with gaps, for buffers that come by descriptor. */
#include <stdlib.h>

#include "base/log.h"
#include "runtime/api/fortran/binding.h"

static size_t count_elements(const struct iso_descriptor *array)
{
    size_t count = 1;
    for (int i = 0; i < array->rank; i++)
        count *= (size_t)iso_extent_of(array, i);
    return count;
}

/* Counting from 0, in Fortran's order. */
static char *element_at(const struct iso_descriptor *array, size_t index)
{
    char *element = array->base;
    for (int i = 0; i < array->rank; i++) {
        size_t extent = (size_t)iso_extent_of(array, i);
        if (extent <= 1)
            continue;
        element += (ptrdiff_t)(index % extent) * array->dimensions[i].stride * array->span;
        index /= extent;
    }
    return element;
}

void *iso_section_copy(const struct iso_descriptor *array)
{
    size_t count = count_elements(array), size = array->element_size;
    char *copy = malloc(count * size);
    if (!copy)
        iso_fatal("malloc has no memory for a %zu-byte copy of an array section with gaps; pass a "
                  "contiguous array, or use the strided routine",
                  count * size);
    for (size_t i = 0; i < count; i++)
        memcpy(copy + i * size, element_at(array, i), size);
    return copy;
}

void iso_section_release(const struct iso_descriptor *array, void *copy, bool copy_back)
{
    size_t count = count_elements(array), size = array->element_size;
    for (size_t i = 0; copy_back && i < count; i++)
        memcpy(element_at(array, i), (char *)copy + i * size, size);
    free(copy);
}
