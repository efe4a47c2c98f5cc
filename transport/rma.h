/* Puts and gets that the link carries itself, straight to their target and beside its stream. */
#ifndef ISO_RMA_TRANSFERS_H
#define ISO_RMA_TRANSFERS_H

#include "transport/keys.h"

/* Under the engine's lock. */
struct iso_rma {
    struct iso_engine *engine;
    struct iso_keys keys;
    size_t weight; /* of the pieces under way */
};

struct iso_rma_request {
    struct iso_completion *completion;
    bool is_put;
    int pe;
    void *local;
    struct iso_place remote;
    size_t bytes;
    bool is_blocking;
};

void iso_rma_open(struct iso_rma *rma, struct iso_engine *engine);

/* Takes the lock. Returns how many of the first bytes it took on; the rest must go as records,
 * because one side cannot be registered. */
size_t iso_rma_transfer(struct iso_rma *rma, const struct iso_rma_request *request);

#endif
