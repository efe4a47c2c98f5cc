/* The first exchange of a job: PEs compare versions and settings, and agree on what the rest of
 * start-up depends on. */
#ifndef ISO_GREETING_H
#define ISO_GREETING_H

#include "heap/image.h"
#include "runtime/comm/job.h"

struct iso_agreement {
    size_t capacity;
    size_t page_size;
    size_t globals_size; /* the largest */
    uint64_t token;
    int hosts;
    int most_local_pes;
    bool can_move_globals;
    bool memory_tool; /* watches some PE */
    bool threads_requested;
};

struct iso_introduction {
    iso_status status; /* of this PE's start-up so far */
    const struct iso_image *image;
    bool can_move_globals;
    bool threads_requested;
};

/* Collective. Fails on every PE or on none. `facts` has room for every PE. */
iso_status iso_greet(const struct iso_introduction *introduction, struct iso_agreement *agreement,
                     struct iso_pe_facts *facts);

#endif
