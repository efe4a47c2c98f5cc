/* The keys that this PE holds to other PEs' memory. That is registered in *windows*, when a peer
 * first asks, so little more is pinned than transfers reach and growing the heap exchanges nothing.
 * The number of keys is bounded. The caller holds the engine's lock. */
#ifndef ISO_KEYS_H
#define ISO_KEYS_H

#include "transport/engine.h"

enum iso_window_kind {
    ISO_WINDOW_SMALL,
    ISO_WINDOW_LARGE,
    ISO_WINDOW_KINDS
};

struct iso_key {
    int pe;
    struct iso_place start;
    size_t size;
    struct iso_wire_key *answer; /* NULL once it has been opened */
    uint64_t request;            /* the number of the batch that asks for it */
    uint64_t address;
    struct iso_link_key *handle; /* NULL if the peer could not register the window */
    unsigned transfers;          /* under way with it */
    bool is_forgotten;           /* it goes when they end */
    TAILQ_ENTRY(iso_key) entry;
};

struct iso_keys {
    struct iso_engine *engine;
    void *tree;
    TAILQ_HEAD(, iso_key) by_age[ISO_WINDOW_KINDS]; /* those that have been opened */
    unsigned counts[ISO_WINDOW_KINDS];
};

void iso_keys_open(struct iso_keys *keys, struct iso_engine *engine);
void iso_keys_close(struct iso_keys *keys);

/* The key to the window around the place, for a transfer of that size. The caller lets go of it
 * when its transfer has ended. NULL if there is none, or with a ticket if the PE has yet to say. */
struct iso_key *iso_keys_hold(struct iso_keys *keys, int pe, struct iso_place place, size_t bytes,
                              struct iso_ticket *ticket);
void iso_keys_let_go(struct iso_keys *keys, struct iso_key *key);

/* So that it is asked for again. */
void iso_keys_forget(struct iso_keys *keys, struct iso_key *key);

#endif
