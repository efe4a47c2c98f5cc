/* The order of the rows. */
#include "bench.h"

static const struct row *const tables[] = {
    word_rows,      stream_rows,   block_rows, atomic_rows,     barrier_rows,
#ifndef BENCH_FLOOR
    reduction_rows, exchange_rows, lock_rows,  allocation_rows, message_rows, loop_rows,
#endif
};

const struct row *row_at(size_t index)
{
    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++) {
        for (const struct row *row = tables[i]; row->name; row++) {
            if (index-- == 0)
                return row;
        }
    }
    return NULL;
}
