#include "runtime/inspect/block_tree.h"

#include <search.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/routine.h"

/* Blocks that overlap count as equal. */
static int compare(const void *left, const void *right)
{
    const struct iso_block_record *a = left;
    const struct iso_block_record *b = right;
    return a->start + a->room <= b->start ? -1 : b->start + b->room <= a->start;
}

static struct iso_block_record *find(void *const *tree, const void *start, size_t bytes)
{
    struct iso_block_record *const *node =
        tfind(&(struct iso_block_record){start, .room = bytes}, tree, compare);
    return node ? *node : NULL;
}

void iso_block_tree_add(void **tree, const void *start, size_t size, size_t room)
{
    for (struct iso_block_record *old; (old = find(tree, start, room)); free(old))
        tdelete(old, tree, compare);
    struct iso_block_record *block = malloc(sizeof *block);
    if (block)
        *block = (struct iso_block_record){start, room, size, .allocated_by = iso_caller};
    if (!block || !tsearch(block, tree, compare))
        iso_fatal("malloc has no memory for the record of the heap's blocks");
}

struct iso_block_record *iso_block_tree_find(void *const *tree, const void *address)
{
    return find(tree, address, 1);
}

void iso_block_tree_clear(void **tree)
{
    tdestroy(*tree, free);
    *tree = NULL;
}
