/* What the files of the UCX link share. */
#ifndef ISO_UCX_STATE_H
#define ISO_UCX_STATE_H

#include <fenv.h>

#include "transport/ucx/library.h"
#include "transport/ucx/link.h"
#include "transport/ucx/log.h"

/* Room for UCX's own buffers. If it cannot pin those, it stalls instead of failing. */
#define ISO_UCX_OWN_PINNING ((size_t)128 << 20)

/* It lasts while it is a PE's current connection, is open, or has keys. */
struct iso_ucx_connection {
    struct iso_ucx_link *link;
    int pe;
    unsigned generation;
    ucp_ep_h endpoint; /* NULL until it is first used, and once it is closed */
    bool has_failed;
    bool must_close; /* after the current poll, as UCX may be using it */
    unsigned users;
    struct iso_ucx_connection *next;
};

struct iso_ucx_context {
    ucp_context_h handle;
    char *resources;
    bool has_rdma;
    bool pins_memory;
    bool has_events;
    size_t crippling_pin_limit;
};

struct iso_ucx_memory {
    struct iso_ucx_registration *allocations;
    void *windows; /* trees */
    void *charged_frames;
    size_t budget; /* of bytes that may yet be pinned */
    struct iso_ucx_bounce *spare_bounces;
    bool has_warned;
};

struct iso_ucx_link {
    struct iso_link link; /* first */
    struct iso_ucx_config config;
    struct iso_ucx_context context;
    ucp_worker_h worker;
    ucp_address_t *address;
    size_t address_size;
    struct iso_ucx_log log;

    struct iso_ucx_connection **current; /* by PE */
    struct iso_ucx_connection *connections;
    bool has_closing_to_do;
    struct iso_ucx_memory memory;
};

static inline struct iso_ucx_link *iso_ucx_link_of(struct iso_link *link)
{
    return (struct iso_ucx_link *)link;
}

/* Brackets every call to UCX, which divides by zero as it compares protocols. */
struct iso_ucx_call {
    struct iso_ucx_log *outer_log;
    bool has_traps;
    fenv_t environment;
};

static inline void iso_ucx_enter(struct iso_ucx_log *log, struct iso_ucx_call *call)
{
    call->outer_log = iso_ucx_log_divert(log);
    call->has_traps = fegetexcept() > 0 && feholdexcept(&call->environment) == 0;
}

static inline void iso_ucx_leave(const struct iso_ucx_call *call)
{
    if (call->has_traps)
        fesetenv(&call->environment);
    iso_ucx_log_divert(call->outer_log);
}

/* context.c: chooses UCX's settings, transports and devices. */
iso_status iso_ucx_context_open(const struct iso_ucx_config *job, struct iso_ucx_context *context);
void iso_ucx_context_close(struct iso_ucx_context *context);

/* connections.c. The first gives NULL if the connection has failed, which it has reported. */
struct iso_ucx_connection *iso_ucx_connect(struct iso_ucx_link *link, int pe);
void iso_ucx_fail(struct iso_ucx_connection *connection, ucs_status_t status);
void iso_ucx_reconnect(struct iso_link *base, int pe, unsigned generation, bool keep);
void iso_ucx_close_connections(struct iso_ucx_link *link, bool all);
void iso_ucx_free_connections(struct iso_ucx_link *link);

/* memory.c. Registering returns NULL if it fails, or would pin too much. */
#define ISO_UCX_BOUNCE_SIZE ((size_t)16 << 10)

/* A registered buffer, through which small transfers are copied. */
struct iso_ucx_bounce {
    struct iso_ucx_bounce *next;
    ucp_mem_h handle;
    _Alignas(16) char bytes[ISO_UCX_BOUNCE_SIZE];
};

void iso_ucx_memory_open(struct iso_ucx_link *link);
void iso_ucx_memory_close(struct iso_ucx_link *link);
ucp_mem_h iso_ucx_register(struct iso_ucx_link *link, void *start, size_t bytes);
void iso_ucx_unregister(struct iso_ucx_link *link, ucp_mem_h handle);
struct iso_ucx_bounce *iso_ucx_take_bounce(struct iso_ucx_link *link);
void iso_ucx_give_back_bounce(struct iso_ucx_link *link, struct iso_ucx_bounce *bounce);
void iso_ucx_pack_key(struct iso_link *base, void *start, size_t bytes,
                      struct iso_link_packed_key *key);

/* transfer.c */
struct iso_link_key *iso_ucx_open_key(struct iso_link *base, int pe,
                                      const struct iso_link_packed_key *packed);
void iso_ucx_close_key(struct iso_link *link, struct iso_link_key *key);
enum iso_link_outcome iso_ucx_transfer(struct iso_link *base, const struct iso_link_transfer *what,
                                       struct iso_link_request *released,
                                       struct iso_link_request *completed);

#endif
