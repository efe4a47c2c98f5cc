#include "runtime/coll/tree.h"

#include <stdlib.h>

#include "base/assert.h"

/* A member that has no parent yet, and the part of the machine that it stands for. */
struct head {
    uint64_t part;
    int member;
};

static int compare_heads(const void *left, const void *right)
{
    const struct head *a = left;
    const struct head *b = right;
    return a->part != b->part ? (a->part < b->part ? -1 : 1) : a->member - b->member;
}

/* Joins the heads of each part under its lowest member. Returns how many are left. */
static int join(struct iso_branch *branches, struct head *heads, int count)
{
    qsort(heads, (size_t)count, sizeof *heads, compare_heads);
    int left = 0;
    for (int first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && heads[end].part == heads[first].part; end++) {
            int parent = heads[first + (end - first - 1) / ISO_RADIX].member;
            branches[heads[end].member].parent = parent;
            branches[parent].child_count++;
        }
        heads[left++] = (struct head){heads[first].part >> 8, heads[first].member};
    }
    return left;
}

bool iso_tree_build(struct iso_tree *tree, const uint64_t *positions, int size, int own)
{
    *tree = (struct iso_tree){size <= ISO_RADIX, own};
    tree->branches = calloc((size_t)size, sizeof *tree->branches);
    struct head *heads = calloc((size_t)size, sizeof *heads);
    if (!tree->branches || !heads) {
        free(heads);
        return false;
    }
    for (int member = 0; member < size; member++)
        heads[member] = (struct head){tree->is_flat ? 0 : positions[member], member};
    for (int count = size; count > 1;)
        count = join(tree->branches, heads, count);
    free(heads);
    tree->branches[0].parent = -1;

    tree->children = calloc((size_t)tree->branches[own].child_count + 1, sizeof *tree->children);
    for (int member = own + 1, count = 0; tree->children && member < size; member++)
        if (tree->branches[member].parent == own)
            tree->children[count++] = member;
    return tree->children != NULL;
}

void iso_tree_free(struct iso_tree *tree)
{
    free(tree->branches);
    free(tree->children);
}

int iso_tree_upstream(const struct iso_tree *tree, int origin)
{
    ISO_ASSERT(origin != tree->own);
    if (tree->is_flat)
        return origin;
    for (int member = origin; member > tree->own; member = tree->branches[member].parent)
        if (tree->branches[member].parent == tree->own)
            return member;
    return tree->branches[tree->own].parent;
}

bool iso_tree_passes_on(const struct iso_tree *tree, int origin)
{
    int neighbours = tree->branches[tree->own].child_count + (tree->own > 0);
    return origin == tree->own ? neighbours > 0 : !tree->is_flat && neighbours > 1;
}
