/* Incoming batches: put back in order, applied, answered. This runs inside UCX's progress, so it
 * only queues what is to be sent. */
#include <stdlib.h>

#include "base/log.h"
#include "transport/state.h"

#define MAX_AHEAD 65536 /* far beyond what a sender's window allows */

static struct iso_awaited *spare_awaited;

void iso_net_await(struct iso_net_peer *peer, struct iso_awaited awaited)
{
    struct iso_awaited *entry = spare_awaited;
    if (entry)
        spare_awaited = entry->next;
    else
        entry = iso_net_calloc(sizeof *entry);
    *entry = awaited;
    if (peer->oldest)
        peer->newest->next = entry;
    else
        peer->oldest = entry;
    peer->newest = entry;
    peer->issued.replies++;
    peer->awaited_bytes += sizeof *entry + entry->length;
    iso_net.awaited_bytes += sizeof *entry + entry->length;
}

void iso_net_free_awaited(void)
{
    for (struct iso_awaited *next; spare_awaited; spare_awaited = next) {
        next = spare_awaited->next;
        free(spare_awaited);
    }
}

/* The decoder asks for the indices in order, from 0. */
static size_t awaited_length(void *argument, size_t index)
{
    struct iso_net_peer *peer = argument;
    peer->cursor = index == 0 ? peer->oldest : peer->cursor->next;
    return peer->cursor ? peer->cursor->length : 0;
}

static void take_reply(void *argument, const void *data)
{
    struct iso_net_peer *peer = argument;
    struct iso_awaited *entry = peer->oldest;
    if (entry->block == entry->length)
        iso_copy(entry->dest, data, entry->length);
    else
        iso_copy_strided(entry->dest, data,
                         &(struct iso_strides){entry->stride, entry->block, entry->block,
                                               entry->length / entry->block});
    peer->oldest = entry->next;
    peer->done.replies++;
    peer->awaited_bytes -= sizeof *entry + entry->length;
    iso_net.awaited_bytes -= sizeof *entry + entry->length;
    entry->next = spare_awaited;
    spare_awaited = entry;
}

/* Cannot wait for room. The requester bounds what it asks for instead. */
static char *add_reply(struct iso_net_peer *peer, size_t bytes, size_t payload)
{
    if (!iso_net_has_room(peer, payload))
        iso_net_open_batch(peer);
    iso_net_send_soon(peer);
    return iso_net_append(
        peer, (struct iso_wire_record){.kind = ISO_WIRE_REPLY, .length = (uint32_t)bytes}, payload);
}

static void *make_reply(void *peer, size_t bytes)
{
    return add_reply(peer, bytes, iso_round_up(bytes, 8));
}

static void lend_reply(void *peer, const void *data, size_t bytes)
{
    add_reply(peer, bytes, 0);
    iso_net_close_with_loan(peer, data, bytes, NULL);
}

static _Noreturn void refuse(uint32_t source, const char *fault)
{
    iso_fatal_network("refused a batch from PE %u, because %s; check that all PEs run the same "
                      "program, and that it does not write outside its memory",
                      source, fault);
}

static void apply(struct iso_net_peer *peer, const struct iso_wire_header *header,
                  const char *batch, size_t bytes)
{
    struct iso_wire_receiver receiver = {iso_net.regions, peer,       awaited_length,  take_reply,
                                         make_reply,      lend_reply, iso_net_make_key};
    if (!iso_reached(peer->sent, header->acknowledged))
        refuse(header->source, "it acknowledges a batch that was never sent");
    const char *fault = iso_wire_apply(&receiver, batch + sizeof *header, bytes - sizeof *header);
    if (fault)
        refuse(header->source, fault);
    peer->received++;
    peer->done.batch = header->acknowledged;
    /* Marks left behind would seem to lie ahead once the numbers had wrapped. */
    if (iso_reached(peer->done.batch, peer->issued.batch))
        peer->issued.batch = peer->done.batch;
    if (iso_reached(peer->done.batch, peer->goal.batch))
        peer->goal.batch = peer->done.batch;
    if (iso_reached(peer->done.batch, peer->asked))
        peer->asked = peer->done.batch;
    if (header->wants_answer)
        iso_net_send_soon(peer);
}

static void keep_for_later(struct iso_net_peer *peer, const struct iso_wire_header *header,
                           const void *data, size_t bytes)
{
    uint32_t sequence = header->sequence;
    struct iso_early **link = &peer->early;
    while (*link && !iso_reached((*link)->header.sequence, sequence))
        link = &(*link)->next;
    if (sequence - peer->received - 1 >= MAX_AHEAD ||
        (*link && (*link)->header.sequence == sequence))
        refuse((uint32_t)peer->pe, "its number is out of turn");
    struct iso_early *copy = iso_net_calloc(sizeof *copy + bytes);
    *copy = (struct iso_early){*link, *header, bytes};
    memcpy(copy->bytes, data, bytes);
    *link = copy;
}

static void ignore_foreign(void)
{
    static bool warned;
    if (!warned)
        iso_say("warning: ignoring a message that is not from this job");
    warned = true;
}

ucs_status_t iso_net_receive(void *unused, const void *header, size_t header_bytes, void *data,
                             size_t bytes, const ucp_am_recv_param_t *details)
{
    (void)unused, (void)header, (void)header_bytes;
    struct iso_wire_header head;
    /* A rendezvous has no data yet, and no PE sends one. */
    enum iso_wire_verdict verdict =
        details->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV
            ? ISO_WIRE_FOREIGN
            : iso_wire_read_header(data, bytes, iso_net.config.token, iso_net.config.n_pes, &head);
    if (verdict == ISO_WIRE_FOREIGN) {
        ignore_foreign();
        return UCS_OK;
    }
    if (verdict == ISO_WIRE_MALFORMED)
        refuse(head.source, "its header is out of range");

    struct iso_net_peer *peer = iso_net_peer((int)head.source);
    peer->silent_rounds = 0;
    if (head.sequence != peer->received + 1) {
        keep_for_later(peer, &head, data, bytes);
        return UCS_OK;
    }
    apply(peer, &head, data, bytes);
    while (peer->early && peer->early->header.sequence == peer->received + 1) {
        struct iso_early *batch = peer->early;
        peer->early = batch->next;
        apply(peer, &batch->header, batch->bytes, batch->size);
        free(batch);
    }
    return UCS_OK;
}
