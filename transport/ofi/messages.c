/* Messages. A provider may take only one buffer a call, and only a registered one, so each message
 * is copied together. The link therefore takes no payloads: what is long goes by RMA. */
#include <string.h>

#include "base/arith.h"
#include "base/assert.h"
#include "base/os.h"
#include "transport/allocate.h"
#include "transport/ofi/state.h"

/* A provider that has no room may need only to be driven. */
#define TRIES 3

struct buffer {
    struct iso_ofi_operation operation; /* first */
    struct iso_link_request *request;
    struct iso_link_memory *memory; /* NULL if the provider needs none */
    struct iso_ofi_header
        *message; /* on pages of its own, which a registration may keep from a child */
};

static void *descriptor_of(const struct buffer *buffer)
{
    return buffer->memory ? fi_mr_desc(buffer->memory->region) : NULL;
}

static void move(struct iso_ofi_operation *operation, struct iso_ofi_operations *to)
{
    LIST_REMOVE(operation, entry);
    LIST_INSERT_HEAD(to, operation, entry);
}

static iso_status add_buffer(struct iso_ofi_link *link, struct iso_ofi_operations *to)
{
    size_t bytes = iso_round_up(ISO_OFI_LONGEST_MESSAGE, iso_page_size());
    struct buffer *buffer = iso_net_zeroed(sizeof *buffer);
    buffer->message = iso_net_need(aligned_alloc(iso_page_size(), bytes), bytes);
    LIST_INSERT_HEAD(to, &buffer->operation, entry);
    if (!(link->info->domain_attr->mr_mode & FI_MR_LOCAL))
        return ISO_OK;
    return iso_ofi_register(link, buffer->message, bytes, FI_SEND | FI_RECV, &buffer->memory);
}

static void end_receive(struct iso_ofi_link *link, struct iso_ofi_operation *operation,
                        size_t bytes, int error)
{
    const struct iso_ofi_header *header = ((struct buffer *)operation)->message;
    move(operation, &link->unposted_receives);
    if (error) /* its sender will miss an acknowledgement */
        return;
    if (bytes >= sizeof *header && header->job == link->config.job &&
        header->source < (uint64_t)link->config.n_pes) {
        link->link.listener.receive(link->link.listener.owner, (int)header->source, header + 1,
                                    bytes - sizeof *header, 0);
    } else if (!link->has_met_stranger) {
        link->has_met_stranger = true;
        iso_say("warning: ignoring a message that is not from this job");
    }
}

iso_status iso_ofi_make_receives(struct iso_ofi_link *link)
{
    for (size_t i = 0; i < iso_min(ISO_OFI_RECEIVES, link->info->rx_attr->size); i++)
        if (add_buffer(link, &link->unposted_receives) != ISO_OK)
            return ISO_FAILED;
    iso_ofi_post_receives(link);
    return ISO_OK;
}

void iso_ofi_post_receives(struct iso_ofi_link *link)
{
    for (struct iso_ofi_operation *next; (next = LIST_FIRST(&link->unposted_receives));) {
        struct buffer *buffer = (struct buffer *)next;
        next->pe = -1;
        next->end = end_receive;
        ssize_t result = fi_recv(link->endpoint, buffer->message, ISO_OFI_LONGEST_MESSAGE,
                                 descriptor_of(buffer), FI_ADDR_UNSPEC, next);
        if (result == -FI_EAGAIN)
            return;
        if (result < 0)
            iso_fatal_network("libfabric's fi_recv failed: %s", iso_ofi.strerror((int)-result));
        move(next, &link->under_way);
    }
}

static void end_send(struct iso_ofi_link *link, struct iso_ofi_operation *operation, size_t bytes,
                     int error)
{
    (void)bytes;
    struct iso_link_request *request = ((struct buffer *)operation)->request;
    link->peers[operation->pe].sends--;
    move(operation, &link->spare_sends);
    request->done(request, !error);
}

static struct buffer *spare_buffer(struct iso_ofi_link *link)
{
    if (LIST_EMPTY(&link->spare_sends) && link->send_buffers < ISO_OFI_MOST_SENDS) {
        link->send_buffers++;
        if (add_buffer(link, &link->spare_sends) != ISO_OK)
            iso_fatal_network("%s; check ulimit -l", iso_failure());
    }
    return (struct buffer *)LIST_FIRST(&link->spare_sends);
}

static ssize_t post(const struct iso_ofi_link *link, fi_addr_t to, struct buffer *buffer,
                    size_t bytes, bool is_injected)
{
    ssize_t result = -FI_EAGAIN;
    for (int tries = 0; tries < TRIES && result == -FI_EAGAIN; tries++) {
        if (tries > 0)
            (void)fi_cq_read(link->completions, NULL, 0); /* the next poll meets any error again */
        result = is_injected ? fi_inject(link->endpoint, buffer->message, bytes, to)
                             : fi_send(link->endpoint, buffer->message, bytes,
                                       descriptor_of(buffer), to, buffer);
    }
    return result;
}

bool iso_ofi_send(struct iso_link *base, int pe, struct iovec *parts,
                  struct iso_link_request *request)
{
    struct iso_ofi_link *link = iso_ofi_link_of(base);
    ISO_ASSERT(parts[0].iov_len <= ISO_LINK_SHORT_MESSAGE && !parts[1].iov_len &&
               !parts[2].iov_len);
    struct iso_ofi_peer *peer = iso_ofi_reach(link, pe);
    if (!peer) {
        request->done(request, false);
        return true;
    }
    struct buffer *buffer = peer->sends < ISO_OFI_MOST_SENDS_TO_ONE ? spare_buffer(link) : NULL;
    if (!buffer)
        return false;
    *buffer->message = (struct iso_ofi_header){link->config.job, (uint64_t)link->config.pe};
    memcpy(buffer->message + 1, parts[0].iov_base, parts[0].iov_len);
    size_t bytes = sizeof *buffer->message + parts[0].iov_len;
    bool is_injected = bytes <= link->info->tx_attr->inject_size;
    ssize_t result = post(link, peer->address, buffer, bytes, is_injected);
    if (result == -FI_EAGAIN)
        return false;
    if (result < 0)
        iso_ofi_fail(link, pe, (int)-result);
    if (result < 0 || is_injected) {
        request->done(request, result == 0);
        return true;
    }
    buffer->operation.pe = pe;
    buffer->operation.end = end_send;
    buffer->request = request;
    peer->sends++;
    move(&buffer->operation, &link->under_way);
    return true;
}

static void free_all(struct iso_ofi_link *link, struct iso_ofi_operations *list)
{
    for (struct iso_ofi_operation *each = LIST_FIRST(list), *next; each; each = next) {
        struct buffer *buffer = (struct buffer *)each;
        next = LIST_NEXT(each, entry);
        if (buffer->memory)
            iso_ofi_rma.deregister(&link->link, buffer->memory);
        free(buffer->message);
        free(buffer);
    }
    LIST_INIT(list);
}

void iso_ofi_free_buffers(struct iso_ofi_link *link)
{
    free_all(link, &link->spare_sends);
    free_all(link, &link->unposted_receives);
}
