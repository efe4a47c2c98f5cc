#include "runtime/comm/late.h"

#include "base/os.h"
#include "runtime/comm/rma.h"

#define MOST_HELD 1024

/* The delay halves each time that it runs out, as the program may wait for it at every step. */
#define LONGEST_DELAY (250 * ISO_MS)
#define SHORTEST_DELAY (2 * ISO_MS)

size_t iso_late_count;

static struct {
    bool is_open;
    pthread_mutex_t lock;
    uint64_t delay;
    uint64_t rest;  /* between looks, which grows while nothing is held */
    uint64_t since; /* the oldest write was held; 0 if none is */
    struct iso_late_operation held[MOST_HELD];
} late;

static ISO_THREAD_LOCAL bool is_issuing;

void iso_late_open(void)
{
    late.delay = LONGEST_DELAY;
    late.rest = LONGEST_DELAY / 4;
    late.is_open = true;
}

void iso_late_close(void)
{
    late.is_open = false;
    iso_late_count = late.since = 0;
}

static void issue(const struct iso_late_operation *op)
{
    unsigned flags = ISO_RMA_NONBLOCKING;
    if (op->kind == ISO_LATE_GET)
        iso_get(op->context, op->pe, op->local, op->remote, op->bytes, flags);
    else if (op->kind == ISO_LATE_PUT)
        iso_put(op->context, op->pe, op->remote, op->local, op->bytes, flags);
    else if (op->kind == ISO_LATE_ATOMIC)
        iso_atomic(op->context, op->pe, op->remote, &op->atomic, op->local, flags);
    else
        iso_put_signal(op->context, op->pe, op->remote, op->local, op->bytes, op->signal,
                       &op->atomic, flags);
}

static bool is_due(const struct iso_late_operation *op, enum iso_late_occasion occasion)
{
    if (op->kind == ISO_LATE_GET)
        return occasion == ISO_LATE_QUIET;
    return occasion != ISO_LATE_WAIT || op->kind != ISO_LATE_PUT || op->bytes <= sizeof(uint64_t);
}

/* With the lock. The count falls last, as a thread that sees 0 takes them to have been issued. */
static void issue_due(const struct iso_context *context, enum iso_late_occasion occasion)
{
    size_t kept = 0;
    bool keeps_writes = false;
    struct iso_forall_task *task = iso_forall_hold();
    is_issuing = true;
    for (size_t i = 0; i < iso_late_count; i++) {
        const struct iso_late_operation *op = &late.held[i];
        if ((!context || op->context == context) && is_due(op, occasion)) {
            issue(op);
        } else {
            keeps_writes |= op->kind != ISO_LATE_GET;
            late.held[kept++] = *op;
        }
    }
    is_issuing = false;
    iso_forall_release(task);
    late.since = keeps_writes ? late.since : 0;
    __atomic_store_n(&iso_late_count, kept, __ATOMIC_RELEASE);
}

bool iso_late_hold(const struct iso_late_operation *operation)
{
    if (!late.is_open)
        return false;
    pthread_mutex_lock(&late.lock);
    if (iso_late_count == MOST_HELD)
        issue_due(NULL, ISO_LATE_QUIET);
    late.held[iso_late_count] = *operation;
    __atomic_store_n(&iso_late_count, iso_late_count + 1, __ATOMIC_RELEASE);
    if (operation->kind != ISO_LATE_GET && late.since == 0)
        late.since = iso_now();
    pthread_mutex_unlock(&late.lock);
    return true;
}

void iso_late_issue_slowly(const struct iso_context *context, enum iso_late_occasion occasion)
{
    if (is_issuing) /* a put with a signal may complete its data */
        return;
    pthread_mutex_lock(&late.lock);
    issue_due(context, occasion);
    pthread_mutex_unlock(&late.lock);
}

uint64_t iso_late_tend(void)
{
    if (!late.is_open)
        return ISO_FOREVER;
    if (pthread_mutex_trylock(&late.lock) == 0) {
        late.rest = iso_min(late.since ? late.delay / 2 : 2 * late.rest, LONGEST_DELAY / 4);
        if (late.since && iso_now() - late.since >= late.delay) {
            issue_due(NULL, ISO_LATE_FENCE);
            late.delay = iso_max(late.delay / 2, SHORTEST_DELAY);
        }
        pthread_mutex_unlock(&late.lock);
    }
    return late.rest;
}
