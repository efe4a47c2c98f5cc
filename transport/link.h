/* A link carries messages between PEs, and is all that the transport knows of a network. Each kind
 * has a folder here and a *driver* in links.c; the tests have one more that lives in one process.
 * tests/unit/link_contract.c holds them all to this file.
 *
 * A link never waits. It may delay and reorder messages, and loses them only with a connection:
 * one that fails, which it reports if it can, or one that either end has replaced. One thread calls
 * it at a time. It calls back only from inside those calls, and passes messages on only as it polls
 * or disconnects. Its callbacks may call `reconnect`, `register_memory`, `deregister` and
 * `pack_key`.
 */
#ifndef ISO_LINK_H
#define ISO_LINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#include "base/log.h"
#include "base/status.h"

struct iso_link;

/* A message is given as a head, a *payload* that lies in the program's memory, and a tail. The last
 * two, or the last, may be empty. */
#define ISO_LINK_PARTS 3

/* Every link takes a message of this size that is all head. */
#define ISO_LINK_SHORT_MESSAGE ((size_t)64 << 10)

#define ISO_LINK_KEY_SIZE 504

/* Of each half of the key pair with which a PE proves that it belongs to the job. */
#define ISO_LINK_IDENTITY_SIZE 32

/* Embedded in whatever is being sent. `done` is called once for each call that accepted the
 * request, perhaps before that returns, when the link will never touch the memory again. */
struct iso_link_request {
    void (*done)(struct iso_link_request *request, bool succeeded);
};

struct iso_link_listener {
    void *owner;

    /* The message's parts, joined, less the `placed` bytes of a payload that is where `place` said.
     * It lasts until the call returns, and need not be aligned. */
    void (*receive)(void *owner, int source, const void *message, size_t bytes, size_t placed);

    /* A link that has a message's head may ask where its payload goes, to read it straight there.
     * NULL leaves it part of the message. After any other answer, the link must stop writing there
     * before it passes on another message from that source. */
    void *(*place)(void *owner, int source, const void *head, size_t head_bytes, size_t payload);

    /* The current connection to the PE has failed. Sends fail too, until `reconnect`. */
    void (*failed)(void *owner, int pe, const char *cause);
};

struct iso_link_ops {
    /* Connects on first use. The parts last as long as the request. False means that there is no
     * room: nothing was taken, and the caller tries again after a poll. No event need announce
     * that there is room again. */
    bool (*send)(struct iso_link *link, int pe, struct iovec *parts,
                 struct iso_link_request *request);

    /* Later messages use a connection of that generation or a later one; the first is of generation
     * 0, and the peer follows once it hears of it. The old one is closed. If it `has_worked`, a
     * link that cannot tell slow from dead may leave it to deliver what it still can. */
    void (*reconnect)(struct iso_link *link, int pe, unsigned generation, bool has_worked);

    /* Only for such a link: closes what it has left open to the PE. */
    void (*close_replaced)(struct iso_link *link, int pe);

    /* Returns whether anything happened. */
    bool (*poll)(struct iso_link *link);

    /* Returns whether the descriptor will announce the next event; if not, poll again. */
    bool (*arm)(struct iso_link *link);

    /* Optional, and called about once a second: whether a message to or from the PE has advanced
     * since the last call, so that a slow peer is not taken for lost. */
    bool (*is_moving)(struct iso_link *link, int pe);

    /* Optional: adds where it has looked for the PE, and with what result, for a message. */
    void (*locate)(struct iso_link *link, int pe, struct iso_text *text);

    /* Optional: backs the caller's reservation with memory of its own, until the link closes. */
    iso_status (*allocate)(struct iso_link *link, void *start, size_t bytes);

    /* Fails every request that is left, and calls nothing back after that. */
    void (*disconnect)(struct iso_link *link);

    /* Disconnects, if that is yet to do, and frees the link. */
    void (*close)(struct iso_link *link);
};

/* Registered memory of this PE, and the means to reach a peer's. */
struct iso_link_memory;
struct iso_link_key;

struct iso_link_transfer {
    bool is_put;
    void *local;
    struct iso_link_memory *memory; /* that holds it */
    size_t bytes;
    uint64_t address; /* in the peer */
    struct iso_link_key *key;
};

enum iso_link_outcome {
    ISO_LINK_STARTED,
    ISO_LINK_NO_ROOM,   /* try again after a poll */
    ISO_LINK_STALE_KEY, /* its connection has failed */
};

/* Puts and gets that need no CPU at the target. What to register, and when, is registry.c's to say.
 * A link that could only emulate them has none: an emulated put may store a word twice. */
struct iso_link_rma {
    /* NULL if it fails. Only memory that is `for_peers` has a key. */
    struct iso_link_memory *(*register_memory)(struct iso_link *link, void *start, size_t bytes,
                                               bool for_peers);
    void (*deregister)(struct iso_link *link, struct iso_link_memory *memory);

    /* These give false or NULL if they fail. A packed key has ISO_LINK_KEY_SIZE bytes. No key opens
     * to a PE for which the link cannot keep the promises of `transfer`. */
    bool (*pack_key)(struct iso_link *link, struct iso_link_memory *memory, char *packed);
    struct iso_link_key *(*open_key)(struct iso_link *link, int pe, const char *packed);
    void (*close_key)(struct iso_link *link, struct iso_link_key *key);

    /* Once `released` is done, the local memory is the caller's again; once `completed` is, a put's
     * data is visible to all. Neither is called unless the transfer started. */
    enum iso_link_outcome (*transfer)(struct iso_link *link,
                                      const struct iso_link_transfer *transfer,
                                      struct iso_link_request *released,
                                      struct iso_link_request *completed);
};

struct iso_link_limits {
    size_t payload;     /* the longest that a short message may have besides; the same on all PEs */
    bool pins_payloads; /* unknown to the heap, so they are better copied */
    size_t pinnable;    /* the bytes that RMA may register; SIZE_MAX if nothing limits them */
    bool unpins_at_once; /* what is deregistered, as it has no cache */
    bool misses_events;  /* its descriptor may stay silent when there is work */
    bool misses_losses;  /* a connection may fail and be replaced unknown to it */
};

struct iso_link {
    const struct iso_link_ops *ops;
    const struct iso_link_rma *rma; /* or NULL */
    struct iso_link_limits limits;
    int descriptor; /* readable after an event; -1 if the link must be polled */

    const void *address; /* for the other PEs' `address_of` */
    size_t address_size;
    const char *resources; /* each as transport/device, with a space after it */
    const char *provider;  /* NULL, or the kind of network below it, which all PEs must share */
    bool admits_strangers; /* anybody who can reach it can write to this process */

    struct iso_link_listener listener; /* set by the link's user */
};

struct iso_link_config {
    int pe;
    int n_pes;
    int nodes;
    int local_pes;
    uint64_t job;          /* a number that tells this job's messages from another's; no secret */
    bool reaches_own_host; /* some PE of this host is reached through the link */
    bool must_poll;        /* do without a descriptor */
    int local_rank;
    uint64_t peer_timeout; /* the longest outage that is to be survived; 0 if there is no limit */

    /* Only a user's choice lets a link listen where it cannot tell who connects. */
    bool may_admit_strangers;
    uint16_t first_port; /* that it may listen on; both are 0 for any */
    uint16_t last_port;
    const uint8_t *secret_key; /* of ISO_LINK_IDENTITY_SIZE bytes, as is the public one */

    /* These may be NULL for a link that will carry nothing. */
    void *(*address_of)(int pe, size_t *bytes); /* in memory from malloc */
    bool (*is_on_this_host)(int pe);
    const uint8_t *(*public_key_of)(int pe); /* its node's, which takes no look-up */
    bool (*has_lone_keys)(void);             /* whether some PE may have another than its node's */
    bool (*is_unreachable)(const char *device); /* from other hosts */
    void (*note_pinned)(void *start, size_t bytes);
    int (*nearness_of)(const char *pci_address); /* to this PE's CPUs; higher is nearer */
};

struct iso_link_driver {
    const char *name;
    const char *library; /* that it rests on */

    /* Whether this host has the hardware that the link is best for. Loads nothing. */
    bool (*probe)(void);

    /* Of the library, which this loads but does not start. */
    const char *(*version)(void);

    iso_status (*open)(const struct iso_link_config *config, struct iso_link **made);

    /* Optional: 0, or the `ulimit -l` that alone has made the probe fail. */
    size_t (*low_pin_limit)(void);

    bool needs_network; /* so a job on one host does without it */
};

/* In order of preference, up to a NULL. The last opens on any host. */
extern const struct iso_link_driver *const iso_link_drivers[];

#endif
