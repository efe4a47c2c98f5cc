/* A listener's record of the heap's blocks, in which any byte finds its block. A freed one is
 * remembered until its place is used again. The tree starts as NULL, and its owner locks it. */
#ifndef ISO_BLOCK_TREE_H
#define ISO_BLOCK_TREE_H

#include <shmem.h>

struct iso_block_record {
    const char *start;
    size_t room; /* with the padding after `size` */
    size_t size;
    const void *allocated_by;
    const void *freed_by; /* NULL while it is live */
    shmem_ctx_t pending_on;
    uint64_t pending_since; /* that context's count of orderings */
};

/* For a block that the calling thread's routine has allocated. */
void iso_block_tree_add(void **tree, const void *start, size_t size, size_t room);
struct iso_block_record *iso_block_tree_find(void *const *tree, const void *address);
void iso_block_tree_clear(void **tree);

#endif
