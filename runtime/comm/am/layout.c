#include "runtime/comm/am/layout.h"

/* For the batches that one PE has sorted and their targets have yet to handle. Only beyond 4,096
 * senders do windows of the least size add up to more. */
#define SORTED_BUDGET (32 * ISO_MIB)
#define LEAST_WINDOW (8 * ISO_KIB)
#define MOST_WINDOW (2 * ISO_MIB)

#define NEIGHBOURS_BUDGET (8 * ISO_MIB)
#define LEAST_BLOCKS 4
#define MOST_BLOCKS 32

_Static_assert(LEAST_WINDOW - LEAST_WINDOW / ISO_AM_RETURNS_PER_WINDOW >= ISO_AM_MAX_BYTES + 16,
               "any message can be sent while part of a credit return is owed");

static size_t senders(struct iso_am_shape shape, unsigned ranks)
{
    return shape.nodes > 1 ? (size_t)shape.nodes * iso_am_senders_per_node(shape, ranks) : 0;
}

static size_t share(size_t budget, size_t parts, size_t least, size_t most)
{
    return iso_max(iso_min(budget / iso_max(parts, 1), most), least);
}

size_t iso_am_window(struct iso_am_shape shape, unsigned ranks)
{
    size_t window = share(SORTED_BUDGET, senders(shape, ranks), LEAST_WINDOW, MOST_WINDOW);
    return iso_round_down(window, ISO_AM_RETURNS_PER_WINDOW);
}

unsigned iso_am_blocks_per_neighbour(struct iso_am_shape shape)
{
    return (unsigned)share(NEIGHBOURS_BUDGET / ISO_AM_BLOCK_SIZE, shape.most, LEAST_BLOCKS,
                           MOST_BLOCKS);
}

/* A block may end in a gap just too short for the longest message, and each queue has one block
 * that is partly read and one that is partly written. */
static size_t sorted_block_count(struct iso_am_shape shape)
{
    size_t count = senders(shape, shape.fewest);
    size_t cost = iso_max(iso_min(SORTED_BUDGET, count * MOST_WINDOW), count * LEAST_WINDOW);
    size_t least_filled =
        sizeof((struct iso_am_block *)NULL)->records - iso_am_cost(ISO_AM_MAX_BYTES);
    return count ? cost / least_filled + 2 * (size_t)shape.most + 1 : 0;
}

static size_t add(size_t *end, size_t bytes, size_t alignment)
{
    size_t start = iso_round_up(*end, alignment);
    *end = start + bytes;
    return start;
}

struct iso_am_layout iso_am_lay_out(struct iso_am_shape shape)
{
    const size_t lines = 2 * ISO_CACHE_LINE;
    size_t queues = shape.most * sizeof(struct iso_am_queue);
    size_t blocks = (size_t)shape.most * iso_am_blocks_per_neighbour(shape);
    struct iso_am_layout layout = {0};
    size_t *end = &layout.end;
    layout.congested = add(end, 1, lines);
    layout.bells = add(end, 2 * (size_t)shape.most, lines);
    layout.credits = add(end, shape.nodes * sizeof(uint64_t), lines);
    layout.queues = add(end, queues, lines);
    layout.sorted_queues = add(end, queues, lines);
    layout.consumed = add(end, senders(shape, shape.fewest) * sizeof(uint64_t), lines);
    layout.blocks = add(end, blocks * ISO_AM_BLOCK_SIZE, ISO_AM_BLOCK_SIZE);
    layout.sorted_blocks = add(end, sorted_block_count(shape) * ISO_AM_BLOCK_SIZE, lines);
    return layout;
}
