/* What this PE registers for RMA, on any link that has it. Registered memory is pinned, so under a
 * limit it is kept to a budget. Whatever cannot be registered travels in batches. The caller holds
 * the engine's lock. */
#ifndef ISO_REGISTRY_H
#define ISO_REGISTRY_H

#include "transport/counters.h"
#include "transport/decode.h"
#include "transport/tuning.h"

/* The size of the windows that a transfer of that size asks for. */
static inline size_t iso_window_for(size_t bytes)
{
    return bytes < ISO_LARGE_WINDOW / 4 ? ISO_SMALL_WINDOW : ISO_LARGE_WINDOW;
}

/* A registered buffer, through which a small transfer is copied. */
struct iso_bounce {
    struct iso_bounce *next;
    struct iso_link_memory *memory;
    _Alignas(16) char bytes[ISO_BOUNCE_SIZE];
};

/* The first four are given, and the rest starts zeroed. */
struct iso_registry {
    struct iso_link *link;
    const struct iso_node_memory *memory;
    struct iso_counters *counters;
    void (*note_pinned)(void *start, size_t bytes); /* or NULL */

    size_t window_count;
    void *windows; /* trees */
    void *charged_frames;
    size_t charged;
    struct iso_bounce *spare_bounces;
    bool has_warned;
};

/* After the link has been disconnected. */
void iso_registry_close(struct iso_registry *registry);

/* This PE's end of a piece of a transfer. */
struct iso_local_piece {
    size_t bytes;
    struct iso_link_memory *memory; /* NULL if it cannot be registered */
    struct iso_bounce *bounce;      /* or NULL, and then the memory holds the piece itself */
    bool is_temporary;
};

/* Takes as many of the bytes as are best registered together, of a transfer of that `size`. */
struct iso_local_piece iso_registry_hold(struct iso_registry *registry, char *start, size_t bytes,
                                         size_t size);
void iso_registry_let_go(struct iso_registry *registry, const struct iso_local_piece *piece);

/* For a peer. The window stays registered until the registry closes. */
bool iso_registry_pack_key(struct iso_registry *registry, void *start, size_t bytes, char *packed);

#endif
