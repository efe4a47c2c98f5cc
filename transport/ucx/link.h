/* The link over UCX. Nothing outside this folder knows UCX's headers. */
#ifndef ISO_UCX_LINK_H
#define ISO_UCX_LINK_H

#include <stdio.h>

#include "base/status.h"
#include "transport/link.h"

struct iso_ucx_config {
    int n_pes;
    int nodes;
    int local_pes;
    bool needs_shared_memory; /* some PE of this host is reached through the link */
    bool must_poll;           /* do without wake-up events */

    /* These may be NULL for a link that will carry nothing. */
    void *(*address_of)(int pe); /* what its iso_ucx_address gave, in memory from malloc */
    bool (*is_on_this_host)(int pe);
    bool (*is_unreachable)(const char *device); /* from other hosts */
    void (*note_pinned)(void *start, size_t bytes);
};

/* Loads UCX, but does not start it. */
const char *iso_ucx_version(void);

iso_status iso_ucx_open(const struct iso_ucx_config *config, struct iso_link **made);

/* Also frees what iso_ucx_allocate made. */
void iso_ucx_close(struct iso_link *base);

void iso_ucx_address(const struct iso_link *base, const void **address, size_t *bytes);

/* Has UCX allocate memory over the caller's reservation. No other thread may be in the link. */
iso_status iso_ucx_allocate(struct iso_link *base, void *start, size_t bytes);

/* Each as transport/device, with a space after it. */
const char *iso_ucx_resources(const struct iso_link *base);

/* 0, or the limit on pinned memory that has kept the link from the host's RDMA devices. */
size_t iso_ucx_crippling_pin_limit(const struct iso_link *base);

#endif
