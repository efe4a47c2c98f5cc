/* Sorts the batches that come from other nodes into a queue for each PE of this one, checking each
 * record as it goes. Whatever the bytes are, it writes only to its pool. It never waits: senders
 * have no more credit than the pool can hold. One thread at a time may call. */
#ifndef ISO_AM_SORTER_H
#define ISO_AM_SORTER_H

#include "runtime/comm/am/queue.h"

struct iso_am_sorter {
    struct iso_am_pool pool; /* its chains are by rank */
    struct iso_am_pile {
        char *cursor;
        size_t room;
        uint64_t key; /* 0 until this batch has had a message for the rank */
    } * piles;
    unsigned *served; /* the ranks for which the last batch had messages */
    unsigned served_count;
};

/* Takes the pool's memory and `commit` from `blocks`. False if malloc has no memory. */
bool iso_am_sorter_open(struct iso_am_sorter *sorter, struct iso_am_queue *queues, unsigned ranks,
                        struct iso_am_pool blocks);
void iso_am_sorter_close(struct iso_am_sorter *sorter);

/* Returns NULL, or what is wrong with the record at which it stopped. */
const char *iso_am_sort(struct iso_am_sorter *sorter, int source, const char *batch, size_t bytes);

#endif
