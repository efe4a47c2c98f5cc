/* A stream is the numbered batches from this PE to one other, and those back. It keeps their order
 * over a link that does not, bounds what is in flight, and holds each batch until it has been
 * acknowledged and answered. So a new connection can carry it again, and the receiver's count
 * makes sure that it is applied once. The caller holds the engine's lock. */
#ifndef ISO_STREAMS_H
#define ISO_STREAMS_H

#include "base/status.h"
#include "transport/batch.h"
#include "transport/counters.h"
#include "transport/decode.h"

struct iso_early_batch;
struct iso_registry;

/* Made on first contact, in either direction. */
struct iso_stream {
    struct iso_streams *owner;
    int pe;
    struct iso_stream *next;

    /* Numbers of batches. Only their low bits travel, so only those wrap. */
    uint64_t sent;
    uint64_t asked; /* the peer will acknowledge up to here without being asked again */
    uint64_t acknowledged;
    uint64_t completed; /* acknowledged and answered; tickets read it without the lock */
    uint64_t tracked;   /* the last that a quiet waits for */
    uint64_t closing;   /* and that a quiet of all lanes does */
    uint64_t one_way;   /* the last that does not answer the peer */
    uint64_t received;
    uint64_t told;   /* how much of `received` the peer has been told */
    uint64_t wanted; /* and what it has asked about */

    struct iso_batch *oldest; /* that is not complete */
    struct iso_batch *newest;
    struct iso_batch *unsent;    /* the first that the link has not been given */
    struct iso_batch *answering; /* the first that lacks an answer */
    size_t in_flight;            /* bytes, as are the next two */
    size_t unasked;
    size_t answers;
    struct iso_early_batch *early;

    bool is_due;   /* a message is to leave, if need be an empty one */
    bool must_ask; /* for an acknowledgement, in that message */
    struct iso_stream *next_due;

    unsigned generation; /* of the connection */
    bool is_heard;       /* the peer has spoken since that was made */
    bool has_failed;
    char *failure;           /* the cause of the last one, until the peer is heard again */
    unsigned silent_rounds;  /* of the liveness checks */
    uint64_t messages;       /* that have arrived since the last one */
    uint64_t stalled_at;     /* `acknowledged`, at the last one */
    unsigned stalled_rounds; /* in which the peer spoke, but did not get further than that */
    unsigned transfers;      /* by RMA, under way to the peer */
    bool awaits_room;        /* for another */
};

/* Takes a batch of active messages as it arrives. Returns NULL, or what is wrong with it. */
typedef const char *iso_message_handler(int source, const char *batch, size_t bytes);

struct iso_streams_config {
    int n_pes;
    uint64_t first_number; /* of the batch before each stream's first */
    struct iso_link *link;
    const struct iso_node_memory *memory;
    iso_message_handler *message_handler; /* or NULL, and then messages are refused */
    struct iso_registry *registry;        /* NULL without RMA */
};

struct iso_streams {
    struct iso_streams_config config;
    struct iso_batch_pool pool;
    struct iso_counters counters;
    struct iso_stream **by_pe;
    struct iso_stream *all;
    struct iso_stream *due;
    struct iso_stream *refused; /* due ones for which the link had no room */
    size_t in_flight;
    unsigned sends;     /* that the link has not finished */
    unsigned transfers; /* by RMA, to all peers */

    /* These may be read without the lock. */
    uint64_t arrivals; /* of batches that are no answers */
    uint64_t events;   /* grows whenever something arrives or ends */
};

iso_status iso_streams_open(struct iso_streams *streams, const struct iso_streams_config *config);

/* After the link has been disconnected. */
void iso_streams_close(struct iso_streams *streams);

static inline void iso_streams_count(struct iso_streams *streams, enum iso_counter counter)
{
    streams->counters.of[counter]++;
}

static inline void iso_streams_note_event(struct iso_streams *streams)
{
    __atomic_store_n(&streams->events, streams->events + 1, __ATOMIC_RELAXED);
}

struct iso_stream *iso_stream_to(struct iso_streams *streams, int pe);

/* Takes a sealed batch, and returns its number. It leaves at the next iso_streams_transmit. */
uint64_t iso_stream_append(struct iso_stream *stream, struct iso_batch *batch,
                           enum iso_counter reason);

/* Has the peer report on the batch of that number, unless it will anyway. */
void iso_stream_ask(struct iso_stream *stream, uint64_t number);

/* A message will leave even if there is no batch. */
void iso_stream_make_due(struct iso_stream *stream);

/* These hand the link what is due, the second also what it has refused. Not from its callbacks. */
void iso_streams_transmit(struct iso_streams *streams);
void iso_streams_retry(struct iso_streams *streams);

/* Whether a batch of that order may be started, by a PE that may ask the peer for that many bytes
 * of answers. If not, it asks for what will make room. */
bool iso_stream_claim_credit(struct iso_stream *stream, unsigned order, size_t answer_window);

/* Returns whether the sources are free. Once the link has finished with them, and few are left
 * that may have to be sent again, it copies those. */
bool iso_streams_reclaim(struct iso_streams *streams, struct iso_sources *sources);

/* Moves to a connection of that generation, and sends again what has not been acknowledged. */
void iso_stream_reconnect(struct iso_stream *stream, unsigned generation);

/* Whether its oldest batch has arrived, and is incomplete only as the link still has a send of it.
 */
bool iso_stream_is_held_by_old_connection(const struct iso_stream *stream);

/* Whether anything has yet to arrive, or to be answered. It asks the peers that have not said. */
bool iso_streams_are_delivering(struct iso_streams *streams);

/* For receive.c: lets go of the batches that are now complete. */
void iso_stream_retire(struct iso_stream *stream);

/* receive.c: the link's listener. A message that no PE of this job could send ends the job. */
void iso_streams_receive(void *owner, int source, const void *message, size_t bytes, size_t placed);
void *iso_streams_place(void *owner, int source, const void *head, size_t head_bytes,
                        size_t payload);
void iso_stream_drop_early_batches(struct iso_stream *stream);

#endif
