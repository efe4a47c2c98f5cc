/* A stream is the numbered batches from this PE to one other, and those back. It keeps their order
 * over a link that does not, bounds what is in flight, and holds each batch until it has been
 * acknowledged and answered. So a new connection can carry it again, and the receiver's count
 * makes sure that it is applied once. The caller holds the engine's lock. */
#ifndef ISO_STREAMS_H
#define ISO_STREAMS_H

#include "base/status.h"
#include "transport/batch.h"
#include "transport/decode.h"
#include "transport/parcels.h"

struct iso_early_batch;

/* Made on first contact, in either direction. */
struct iso_stream {
    struct iso_streams *owner;
    int pe;
    struct iso_stream *next;

    /* Numbers of batches. Only their low bits travel, so only those wrap. */
    uint64_t sent;
    uint64_t asked; /* the peer will acknowledge up to here without being asked again */
    uint64_t acknowledged;
    uint64_t completed; /* acknowledged and answered */
    uint64_t tracked;   /* the last that a quiet waits for */
    uint64_t received;
    uint64_t told;   /* how much of `received` the peer has been told */
    uint64_t wanted; /* and what it has asked about */

    struct iso_batch *oldest; /* that is not complete */
    struct iso_batch *newest;
    struct iso_batch *unsent;    /* the first that the link has not been given */
    struct iso_batch *answering; /* the first that lacks an answer */
    size_t weight;
    size_t unasked_weight;
    struct iso_early_batch *early;

    bool is_due;   /* a message is to leave, if need be an empty one */
    bool must_ask; /* for an acknowledgement, in that message */
    struct iso_stream *next_due;

    unsigned generation; /* of the connection */
    bool is_heard;       /* the peer has spoken since that was made */
    bool is_proven;      /* and has acknowledged a batch */
    bool has_failed;
    char *failure;            /* the cause of the last one, until the peer is heard again */
    unsigned silent_rounds;   /* of the liveness checks */
    unsigned stranded_rounds; /* those since the last acknowledgement in which it was stranded */
    uint64_t messages;        /* that have arrived */
    unsigned transfers;       /* by RMA, under way to the peer */
};

struct iso_streams_config {
    int pe;
    int n_pes;
    uint64_t token;        /* the job's secret; a message without it is ignored */
    uint64_t first_number; /* of the batch before each stream's first */
    struct iso_link *link;
    const struct iso_node_memory *memory;
    const struct iso_courier *courier;
};

struct iso_streams {
    struct iso_streams_config config;
    struct iso_batch_pool pool;
    struct iso_stream **by_pe;
    struct iso_stream *all;
    struct iso_stream *due;
    size_t weight;
    unsigned sends;     /* that the link has not finished */
    unsigned transfers; /* by RMA, to all peers */

    /* This may be read without the lock. */
    uint64_t batches_applied;
};

iso_status iso_streams_open(struct iso_streams *streams, const struct iso_streams_config *config);

/* After the link has been disconnected. */
void iso_streams_close(struct iso_streams *streams);

struct iso_stream *iso_stream_to(struct iso_streams *streams, int pe);

/* Takes a sealed batch, and returns its number. It leaves at the next iso_streams_transmit. */
uint64_t iso_stream_append(struct iso_stream *stream, struct iso_batch *batch);

/* Has the peer report on the batch of that number, unless it will anyway. */
void iso_stream_ask(struct iso_stream *stream, uint64_t number);

/* A message will leave even if there is no batch. */
void iso_stream_make_due(struct iso_stream *stream);

/* Hands the link all that is due. Not from inside one of the link's calls. */
void iso_streams_transmit(struct iso_streams *streams);

/* Whether a batch of that order may be started. If not, it asks for what will make room. */
bool iso_stream_claim_credit(struct iso_stream *stream, unsigned order);

/* Moves to a connection of that generation, and sends again what has not been acknowledged. */
void iso_stream_reconnect(struct iso_stream *stream, unsigned generation);

/* Whether the failure of a connection took data that only its lender had. */
bool iso_stream_lost_a_loan(const struct iso_stream *stream, unsigned generation);

/* Whether the peer's next batch is one that only a replaced connection can still deliver. */
bool iso_stream_is_stranded(const struct iso_stream *stream);

/* Whether anything has yet to leave, or to be answered. */
bool iso_streams_are_delivering(const struct iso_streams *streams);

/* For receive.c: lets go of the batches that are now complete. */
void iso_stream_retire(struct iso_stream *stream);

/* receive.c: takes a message from the link. One that no PE of this job could send ends the job. */
void iso_streams_receive(struct iso_streams *streams, const void *message, size_t bytes);
void iso_stream_drop_early_batches(struct iso_stream *stream);

#endif
