/* A libfabric.so.1 whose one provider, "cxi", demands all that cxi or efa does, and aborts if it is
 * not given it: regions bound to the endpoint, offsets as addresses, registered buffers, one buffer
 * a call, and room for its own context. It often has no room, and it holds writes back, so that
 * reads and messages pass them. The real library, at $REAL_LIBFABRIC, carries the bytes over TCP.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MODES (FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_LOCAL | FI_MR_PROV_KEY)
#define MOST_HELD 8
#define DEMAND(condition)                                                                          \
    ((condition) ? (void)0 : (fprintf(stderr, "the provider demands %s\n", #condition), abort()))

static void *real(const char *name)
{
    void *library = dlopen(getenv("REAL_LIBFABRIC"), RTLD_NOW | RTLD_DEEPBIND);
    DEMAND(library && dlsym(library, name));
    return dlsym(library, name);
}
#define REAL(name) ((__typeof__(name) *)real(#name))

static struct {
    struct fi_ops_fabric *fabric;
    struct fi_ops_domain *domain;
    struct fi_ops_mr *mr;
    struct fi_ops_cq *cq;
    struct fi_ops *endpoint;
    struct fi_ops_msg *msg;
    struct fi_ops_rma *rma;
} inner;

struct region {
    struct fid_mr outer; /* first */
    struct fid_mr *inner;
    const char *start;
    size_t bytes;
    uint64_t access;
    bool is_bound;
};

static int bound_regions;
static uint64_t last_key = 1000;

static struct held {
    struct fid_ep *endpoint; /* NULL if the place is free */
    struct fi_msg_rma message;
    struct iovec local;
    struct fi_rma_iov remote;
} held[MOST_HELD];

static bool one_in(unsigned count)
{
    static unsigned seed = 1;
    return (unsigned)rand_r(&seed) % count == 0;
}

static void check_buffer(const void *start, size_t bytes, const struct region *region,
                         uint64_t access, void *context)
{
    DEMAND(region && region->outer.key != FI_KEY_NOTAVAIL && (region->access & access));
    DEMAND((const char *)start >= region->start &&
           (const char *)start + bytes <= region->start + region->bytes);
    DEMAND(context);
    memset(context, 0xee, sizeof(struct fi_context2));
}

static ssize_t receive(struct fid_ep *endpoint, void *start, size_t bytes, void *region,
                       fi_addr_t from, void *context)
{
    check_buffer(start, bytes, region, FI_RECV, context);
    return one_in(4) ? -FI_EAGAIN : inner.msg->recv(endpoint, start, bytes, NULL, from, context);
}

static ssize_t send_one(struct fid_ep *endpoint, const void *start, size_t bytes, void *region,
                        fi_addr_t to, void *context)
{
    check_buffer(start, bytes, region, FI_SEND, context);
    return one_in(2) ? -FI_EAGAIN : inner.msg->send(endpoint, start, bytes, NULL, to, context);
}

static ssize_t inject(struct fid_ep *endpoint, const void *start, size_t bytes, fi_addr_t to)
{
    static long count;
    const char *lost = getenv("STRICT_LOSES_EVERY");
    DEMAND(bytes <= 64);
    if (lost && ++count % strtol(lost, NULL, 10) == 0)
        return 0;
    return one_in(2) ? -FI_EAGAIN : inner.msg->inject(endpoint, start, bytes, to);
}

static struct held copy_of(struct fid_ep *endpoint, const struct fi_msg_rma *message,
                           uint64_t access)
{
    DEMAND(message->iov_count == 1 && message->rma_iov_count == 1 && message->desc);
    DEMAND(message->rma_iov->addr < (uint64_t)1 << 30);
    check_buffer(message->msg_iov->iov_base, message->msg_iov->iov_len, message->desc[0], access,
                 message->context);
    return (struct held){endpoint, *message, *message->msg_iov, *message->rma_iov};
}

static const struct fi_msg_rma *message_of(struct held *copy)
{
    copy->message.msg_iov = &copy->local;
    copy->message.rma_iov = &copy->remote;
    copy->message.desc = NULL;
    return &copy->message;
}

static ssize_t read_one(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags)
{
    struct held copy = copy_of(endpoint, message, FI_READ);
    return one_in(3) ? -FI_EAGAIN : inner.rma->readmsg(endpoint, message_of(&copy), flags);
}

static ssize_t write_one(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags)
{
    DEMAND(flags & FI_DELIVERY_COMPLETE);
    for (struct held *place = held; place < held + MOST_HELD; place++)
        if (!place->endpoint && one_in(4)) {
            *place = copy_of(endpoint, message, FI_WRITE);
            if (getenv("STRICT_CUTS_WRITES") && place->remote.len > 4096) /* as a faulty one */
                place->remote.len = place->local.iov_len = 4096;
            return 0;
        }
    return -FI_EAGAIN;
}

static ssize_t read_completions(struct fid_cq *queue, void *entries, size_t count)
{
    for (struct held *each = held; each < held + MOST_HELD; each++)
        if (each->endpoint && one_in(20) &&
            inner.rma->writemsg(each->endpoint, message_of(each),
                                FI_COMPLETION | FI_DELIVERY_COMPLETE) == 0)
            each->endpoint = NULL;
    return inner.cq->read(queue, entries, count);
}

static int close_region(struct fid *object)
{
    struct region *region = (struct region *)object;
    int result = fi_close(&region->inner->fid);
    bound_regions -= region->is_bound;
    free(region);
    return result;
}

static int bind_region(struct fid *object, struct fid *endpoint, uint64_t flags)
{
    DEMAND(endpoint->fclass == FI_CLASS_EP && flags == 0);
    ((struct region *)object)->is_bound = true;
    bound_regions++;
    return 0;
}

static int enable_region(struct fid *object, int command, void *argument)
{
    struct region *region = (struct region *)object;
    DEMAND(command == FI_ENABLE && !argument && region->is_bound);
    region->outer.key = fi_mr_key(region->inner);
    return 0;
}

static int register_region(struct fid *domain, const void *start, size_t bytes, uint64_t access,
                           uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **made,
                           void *context)
{
    (void)key;
    static struct fi_ops ops = {
        .close = close_region, .bind = bind_region, .control = enable_region};
    struct region *region = calloc(1, sizeof *region);
    DEMAND(region && inner.mr->reg(domain, start, bytes, access, offset, ++last_key, flags,
                                   &region->inner, context) == 0);
    region->outer = (struct fid_mr){{FI_CLASS_MR, context, &ops}, region, FI_KEY_NOTAVAIL};
    region->start = start;
    region->bytes = bytes;
    region->access = access;
    *made = &region->outer;
    return 0;
}

static int close_endpoint(struct fid *endpoint)
{
    DEMAND(bound_regions == 0 || getenv("STRICT_HAS_TWO_ENDPOINTS"));
    return inner.endpoint->close(endpoint);
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attributes,
                      struct fid_cq **made, void *context)
{
    static struct fi_ops_cq ops;
    int result = inner.domain->cq_open(domain, attributes, made, context);
    DEMAND(result == 0);
    ops = *(inner.cq = (*made)->ops);
    ops.read = read_completions;
    (*made)->ops = &ops;
    return result;
}

static struct fi_info *underneath;

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **made,
                         void *context)
{
    /* Any other call finds a null pointer. */
    static struct fi_ops_msg msg = {.recv = receive, .send = send_one, .inject = inject};
    static struct fi_ops_rma rma = {.readmsg = read_one, .writemsg = write_one};
    static struct fi_ops ops;
    DEMAND(inner.domain->endpoint(domain, underneath, made, context) == 0);
    inner.msg = (*made)->msg;
    inner.rma = (*made)->rma;
    ops = *(inner.endpoint = (*made)->fid.ops);
    ops.close = close_endpoint;
    (*made)->fid.ops = &ops;
    (*made)->msg = &msg;
    (*made)->rma = info->caps & FI_RMA ? &rma : NULL;
    return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **made,
                       void *context)
{
    (void)info;
    static struct fi_ops_domain ops;
    static struct fi_ops_mr mr = {.reg = register_region};
    DEMAND(inner.fabric->domain(fabric, underneath, made, context) == 0);
    ops = *(inner.domain = (*made)->ops);
    ops.endpoint = open_endpoint;
    ops.cq_open = open_queue;
    inner.mr = (*made)->mr;
    (*made)->ops = &ops;
    (*made)->mr = &mr;
    return 0;
}

/* As the tcp provider does after a reset. */
static int try_wait(struct fid_fabric *fabric, struct fid **objects, int count)
{
    return one_in(8) ? -FI_ENOENT : inner.fabric->trywait(fabric, objects, count);
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    (void)attr;
    static struct fi_ops_fabric ops;
    DEMAND(REAL(fi_fabric)(underneath->fabric_attr, fabric, context) == 0);
    ops = *(inner.fabric = (*fabric)->ops);
    ops.domain = open_domain;
    ops.trywait = try_wait;
    (*fabric)->ops = &ops;
    return 0;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
               const struct fi_info *hints, struct fi_info **info)
{
    if ((hints->domain_attr->mr_mode & MODES) != MODES || !(hints->mode & FI_CONTEXT2) ||
        hints->tx_attr->msg_order || hints->tx_attr->iov_limit > 1)
        return -FI_ENODATA;
    struct fi_info *wanted = fi_dupinfo(NULL);
    wanted->caps = FI_MSG | FI_RMA;
    wanted->ep_attr->type = FI_EP_RDM;
    wanted->addr_format = FI_SOCKADDR_IN;
    wanted->fabric_attr->prov_name = strdup("tcp");
    DEMAND(underneath || REAL(fi_getinfo)(version, node, service, flags, wanted, &underneath) == 0);
    fi_freeinfo(wanted);
    *info = fi_dupinfo(underneath);
    free((*info)->fabric_attr->prov_name);
    (*info)->fabric_attr->prov_name = strdup("cxi");
    (*info)->caps = hints->caps;
    (*info)->mode = FI_CONTEXT2;
    (*info)->domain_attr->mr_mode = MODES;
    (*info)->tx_attr->msg_order = (*info)->rx_attr->msg_order = 0;
    (*info)->tx_attr->iov_limit = (*info)->rx_attr->iov_limit = 1;
    (*info)->tx_attr->inject_size = 64;
    return 0;
}

uint32_t fi_version(void)
{
    return REAL(fi_version)();
}

struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    return REAL(fi_dupinfo)(info);
}

void fi_freeinfo(struct fi_info *info)
{
    REAL(fi_freeinfo)(info);
}

const char *fi_strerror(int errnum)
{
    return REAL(fi_strerror)(errnum);
}
