/* What the files of the libfabric link share. It has one endpoint, on one card.
 *
 *     link.c       opens and closes it, and reads its completions
 *     messages.c   sends and receives, through buffers of its own
 *     rma.c        registers memory, and puts and gets */
#ifndef ISO_OFI_STATE_H
#define ISO_OFI_STATE_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <sys/queue.h>

#include "transport/ofi/link.h"
#include "transport/ofi/providers.h"

/* Of each message, as not every provider says who sent one. */
struct iso_ofi_header {
    uint64_t job;
    uint64_t source;
};

#define ISO_OFI_LONGEST_MESSAGE (sizeof(struct iso_ofi_header) + ISO_LINK_SHORT_MESSAGE)

/* A provider keeps what arrives while none is posted. */
#define ISO_OFI_RECEIVES 32

/* cxi carries 256 long sends at once. A peer that has stalled holds only a few of the buffers. */
#define ISO_OFI_MOST_SENDS 128
#define ISO_OFI_MOST_SENDS_TO_ONE 8

struct iso_ofi_link;

/* Anything that the provider has been given, and will complete. */
struct iso_ofi_operation {
    struct fi_context2 context; /* first; the provider's own */
    LIST_ENTRY(iso_ofi_operation) entry;
    int pe; /* -1 for a receive */

    /* `error` is 0 or an fi_errno. Takes it out of the list of those under way. */
    void (*end)(struct iso_ofi_link *link, struct iso_ofi_operation *operation, size_t bytes,
                int error);
};

struct iso_link_memory {
    LIST_ENTRY(iso_link_memory) entry;
    struct fid_mr *region; /* NULL once the link has been disconnected */
    void *start;
};

struct iso_ofi_peer {
    fi_addr_t address;
    bool is_known;
    bool has_failed; /* it has been reported, and not yet been told to reconnect */
    unsigned char sends;
};

LIST_HEAD(iso_ofi_operations, iso_ofi_operation);

struct iso_ofi_link {
    struct iso_link link; /* first */
    struct iso_link_config config;
    struct iso_text resources;
    char address[256];

    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *addresses;
    struct fid_cq *completions;
    struct fid_ep *endpoint; /* NULL once it has been disconnected */

    struct iso_ofi_peer *peers; /* by PE */
    struct iso_ofi_operations under_way;
    struct iso_ofi_operations spare_sends;
    struct iso_ofi_operations unposted_receives;
    unsigned send_buffers;
    bool has_met_stranger;

    LIST_HEAD(, iso_link_memory) memories;
    uint32_t last_key;
    bool has_refused_transfer; /* since the last poll, which must then tell its caller to try again
                                */
};

static inline struct iso_ofi_link *iso_ofi_link_of(struct iso_link *link)
{
    return (struct iso_ofi_link *)link;
}

/* link.c. The first gives NULL if the peer has failed, which it has reported. */
struct iso_ofi_peer *iso_ofi_reach(struct iso_ofi_link *link, int pe);
void iso_ofi_fail(struct iso_ofi_link *link, int pe, int error);

/* messages.c */
iso_status iso_ofi_make_receives(struct iso_ofi_link *link);
void iso_ofi_post_receives(struct iso_ofi_link *link);
bool iso_ofi_send(struct iso_link *base, int pe, struct iovec *parts,
                  struct iso_link_request *request);
void iso_ofi_free_buffers(struct iso_ofi_link *link);

/* rma.c */
extern const struct iso_link_rma iso_ofi_rma;
iso_status iso_ofi_register(struct iso_ofi_link *link, void *start, size_t bytes, uint64_t access,
                            struct iso_link_memory **made);
void iso_ofi_close_regions(struct iso_ofi_link *link);
bool iso_ofi_has_own_rma(const struct iso_ofi_link *link);

/* Warns of a failure, for which there is no remedy. */
void iso_ofi_close(struct fid *object);

#endif
