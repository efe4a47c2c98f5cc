/* Puts and gets that the link carries itself, straight to their target and beside its stream. */
#ifndef ISO_RMA_TRANSFERS_H
#define ISO_RMA_TRANSFERS_H

#include "transport/keys.h"
#include "transport/operation.h"
#include "transport/registry.h"

/* Under the engine's lock. */
struct iso_rma {
    struct iso_engine *engine;
    struct iso_keys keys;
    struct iso_registry registry;
    size_t in_flight; /* bytes */
};

/* Takes the lock, and starts as much of the part as there is room for. Returns false, with a
 * ticket, if that is not all. If one side cannot be registered, it leaves the rest to be copied. */
bool iso_rma_start(struct iso_rma *rma, struct iso_completion *completion,
                   struct iso_operation *operation, struct iso_part *part);

#endif
