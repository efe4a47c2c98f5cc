/* What this PE registers for RMA, on any link that has it. Registered memory is pinned, so under a
 * limit it is kept to a budget. Whatever cannot be registered travels in batches. The caller holds
 * the engine's lock. */
#ifndef ISO_REGISTRY_H
#define ISO_REGISTRY_H

#include "transport/counters.h"
#include "transport/link.h"
#include "transport/tuning.h"

/* A registered buffer, through which a small transfer is copied. */
struct iso_bounce {
    struct iso_bounce *next;
    struct iso_link_memory *memory;
    _Alignas(16) char bytes[ISO_BOUNCE_SIZE];
};

/* The first three are given, and the rest starts zeroed. */
struct iso_registry {
    struct iso_link *link;
    struct iso_counters *counters;
    void (*note_pinned)(void *start, size_t bytes); /* or NULL */

    void *windows; /* trees */
    void *charged_frames;
    size_t charged;
    struct iso_bounce *spare_bounces;
    bool has_warned;
};

/* After the link has been disconnected. */
void iso_registry_close(struct iso_registry *registry);

/* These give NULL if the memory cannot be registered. The link deregisters what the first gives. */
struct iso_link_memory *iso_registry_add(struct iso_registry *registry, void *start, size_t bytes);
struct iso_bounce *iso_registry_take_bounce(struct iso_registry *registry);
void iso_registry_give_back_bounce(struct iso_registry *registry, struct iso_bounce *bounce);

/* For a peer. The window stays registered until the registry closes. */
bool iso_registry_pack_key(struct iso_registry *registry, void *start, size_t bytes, char *packed);

#endif
