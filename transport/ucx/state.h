/* What the files of the UCX link share. */
#ifndef ISO_UCX_STATE_H
#define ISO_UCX_STATE_H

#include "transport/ucx/call.h"
#include "transport/ucx/library.h"
#include "transport/ucx/link.h"
#include "transport/ucx/sockets.h"

/* Room for UCX's own buffers. If it cannot pin those, it stalls instead of failing. */
#define ISO_UCX_OWN_PINNING ((size_t)128 << 20)

/* It lasts while it is a PE's current connection, is open, or has keys. */
struct iso_ucx_connection {
    struct iso_ucx_link *link;
    int pe;
    ucp_ep_h endpoint; /* NULL until it is first used, and once it is closed */
    bool has_failed;
    bool must_close; /* after the current poll, as UCX may be using it */
    bool is_examined;
    bool carries_rma; /* once it is */
    unsigned users;
    void *address; /* of the peer, once it has been looked up */
    size_t address_size;
    struct iso_ucx_connection *next;
};

struct iso_ucx_context {
    ucp_context_h handle;
    char *resources;
    bool has_rdma;
    bool pins_memory;
    bool has_events;
    bool is_pin_limit_low;
};

/* Of each active message, as UCX does not say who sent one. */
struct __attribute__((packed)) iso_ucx_header {
    uint64_t job;
    uint32_t source;
};

struct iso_ucx_link {
    struct iso_link link; /* first */
    struct iso_link_config config;
    struct iso_ucx_context context;
    ucp_worker_h worker;
    struct iso_ucx_header header;
    struct iso_ucx_log log;

    struct iso_ucx_connection **current; /* by PE */
    struct iso_ucx_connection *connections;
    struct iso_ucx_sockets sockets;
    bool has_closing_to_do;
    bool has_met_stranger;
    struct iso_ucx_allocation *allocations;
};

static inline struct iso_ucx_link *iso_ucx_link_of(struct iso_link *link)
{
    return (struct iso_ucx_link *)link;
}

/* probe.c */
bool iso_ucx_probe(void);
size_t iso_ucx_low_pin_limit(void);

/* context.c: chooses UCX's settings, transports and devices. */
iso_status iso_ucx_context_open(const struct iso_link_config *job, struct iso_ucx_context *context);
void iso_ucx_context_close(struct iso_ucx_context *context);

/* connections.c. The first gives NULL if the connection has failed, which it has reported. */
struct iso_ucx_connection *iso_ucx_connect(struct iso_ucx_link *link, int pe);
void iso_ucx_fail(struct iso_ucx_connection *connection, ucs_status_t status);
void iso_ucx_reconnect(struct iso_link *base, int pe, unsigned generation, bool has_worked);
void iso_ucx_close_replaced(struct iso_link *base, int pe);
bool iso_ucx_is_moving(struct iso_link *base, int pe);
void iso_ucx_close_connections(struct iso_ucx_link *link, bool all);
void iso_ucx_free_connections(struct iso_ucx_link *link);

/* memory.c */
struct iso_link_memory *iso_ucx_register(struct iso_link *base, void *start, size_t bytes,
                                         bool for_peers);
void iso_ucx_deregister(struct iso_link *base, struct iso_link_memory *memory);
bool iso_ucx_pack_key(struct iso_link *base, struct iso_link_memory *memory, char *packed);
iso_status iso_ucx_allocate(struct iso_link *base, void *start, size_t bytes);
void iso_ucx_free_allocations(struct iso_ucx_link *link);

/* transfer.c */
extern const struct iso_link_rma iso_ucx_rma;

#endif
