/* An allocator beside a plain list of its live blocks, from which every answer is worked out again
 * by brute force. A disagreement aborts. */
#ifndef TESTS_ALLOCATOR_MODEL_H
#define TESTS_ALLOCATOR_MODEL_H

#include "heap/allocator.h"

#define MODEL_BLOCKS 256

struct model {
    struct iso_allocator allocator;
    size_t capacity;
    size_t count;
    struct iso_chunk live[MODEL_BLOCKS]; /* by offset */
};

void model_open(struct model *model, size_t capacity);

/* Frees what is left, and requires that one block of the whole capacity then fits. */
void model_close(struct model *model);

/* Returns the offset, or SIZE_MAX if the block does not fit or the list is full. */
size_t model_take(struct model *model, size_t size, size_t alignment);
void model_free(struct model *model, size_t index);
void model_resize(struct model *model, size_t index, size_t size);

/* Compares every chunk, the bins and the counters. */
void model_check(const struct model *model);

#endif
