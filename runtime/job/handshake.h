/* The first exchange of a job: PEs compare versions and settings, and agree on what the rest of
 * start-up depends on. */
#ifndef ISO_HANDSHAKE_H
#define ISO_HANDSHAKE_H

#include "heap/image.h"
#include "runtime/boot/boot.h"
#include "runtime/comm/facts.h"

struct iso_agreement {
    size_t capacity;
    size_t page_size;
    size_t huge_page_size;
    size_t globals_size; /* the largest */
    uint64_t job;        /* a number that tells it from others; no secret */
    uint64_t seed;       /* of the heap's address */
    unsigned links;      /* that every PE has offered */
    int most_local_pes;
    bool can_move_globals;
    bool memory_tool; /* some PE runs under one */
    bool threads_requested;
};

struct iso_handshake_input {
    iso_status status; /* of this PE's start-up so far */
    const struct iso_image *image;
    size_t arena_reserved; /* by all modules but the teams */
    bool can_move_globals;
    bool threads_requested;
};

/* Collective. Fails on every PE or on none. `facts` has room for every PE. */
iso_status iso_handshake(struct iso_boot *boot, const struct iso_handshake_input *input,
                         struct iso_agreement *agreement, struct iso_pe_facts *facts);

#endif
