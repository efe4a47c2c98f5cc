/* A link carries messages and one-sided transfers between PEs, and is all that the transport knows
 * of a network. transport/ucx/ is one; the tests have another that lives in one process.
 *
 * A link may delay and reorder messages. It loses them only when a connection fails, which it
 * reports. One thread calls it at a time, and it calls back only from inside those calls. */
#ifndef ISO_LINK_H
#define ISO_LINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#define ISO_LINK_KEY_SIZE 503

/* Embedded in whatever is being sent. `done` is called once for each call that was given the
 * request, perhaps before that returns, when the link no longer needs the memory. */
struct iso_link_request {
    void (*done)(struct iso_link_request *request, bool succeeded);
};

/* What a PE needs to reach a range of another's memory with no help from its CPU. */
struct iso_link_packed_key {
    uint64_t address; /* of the range, or 0 if it cannot be registered */
    uint8_t has_rdma; /* of the link that packed it; set by the transport */
    char bytes[ISO_LINK_KEY_SIZE];
};

struct iso_link_key;

struct iso_link_transfer {
    bool is_put;
    void *local;
    size_t bytes;
    uint64_t address;
    struct iso_link_key *key;
};

enum iso_link_outcome {
    ISO_LINK_STARTED,
    ISO_LINK_UNREGISTERED, /* the local memory cannot be registered */
    ISO_LINK_STALE_KEY,    /* its connection has failed */
};

struct iso_link_listener {
    void *owner;
    void (*receive)(void *owner, const void *message, size_t bytes);
    void (*failed)(void *owner, int pe, unsigned generation, const char *cause);
};

#define ISO_LINK_PARTS 3

struct iso_link;

struct iso_link_ops {
    /* Connects on first use. The message is its ISO_LINK_PARTS `parts`, joined. The last ones may
     * be empty, and all last as long as the request. */
    void (*send)(struct iso_link *link, int pe, struct iovec *parts,
                 struct iso_link_request *request);

    /* Later messages use a new connection, of that generation; the first is of generation 0. The
     * old one is closed, or with `keep` is left to deliver what it still can. */
    void (*reconnect)(struct iso_link *link, int pe, unsigned generation, bool keep);

    /* Returns whether anything happened. */
    bool (*poll)(struct iso_link *link);

    /* Returns whether the descriptor will announce the next event; if not, poll again. */
    bool (*arm)(struct iso_link *link);

    uint64_t (*now)(struct iso_link *link);

    /* Registers the range until the link closes. */
    void (*pack_key)(struct iso_link *link, void *start, size_t bytes,
                     struct iso_link_packed_key *key);

    /* NULL if the key cannot be used. */
    struct iso_link_key *(*open_key)(struct iso_link *link, int pe,
                                     const struct iso_link_packed_key *packed);
    void (*close_key)(struct iso_link *link, struct iso_link_key *key);

    /* Once `released` is done, the local memory is the caller's again; once `completed` is, a put's
     * data is visible to all. Neither is called unless the transfer started. */
    enum iso_link_outcome (*transfer)(struct iso_link *link,
                                      const struct iso_link_transfer *transfer,
                                      struct iso_link_request *released,
                                      struct iso_link_request *completed);

    /* Fails every request that is left, and calls nothing back after that. */
    void (*disconnect)(struct iso_link *link);
};

struct iso_link {
    const struct iso_link_ops *ops;
    struct iso_link_listener listener; /* set by the transport */
    int descriptor;                    /* readable after an event; -1 if the link must be polled */
    bool has_rdma;                     /* transfers need no CPU at the target */
    bool pins_memory;                  /* as it registers it, which it may do to send it too */
};

#endif
