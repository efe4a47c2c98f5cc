/* Active messages. From the top down:
 *
 *     am               sending, polling and waiting; which thread runs handlers
 *     handles          a handler on each member of a team
 *     outbox, inbox    the two ends, and the credit between them
 *     sorter           batches from other nodes become queues
 *     queue, records   how messages lie in shared memory
 *     site, layout     where that is, and how much there may be
 *
 * A message to another node travels in a *batch* to the sender's counterpart there, which never
 * waits for a handler. So memory grows with nodes and with neighbours, not with PEs.
 *
 * Any thread may call at any time. Handlers run on one at a time, outside every lock. */
#ifndef ISO_AM_H
#define ISO_AM_H

#include "runtime/comm/am/handler.h"
#include "runtime/comm/am/handles.h"
#include "runtime/comm/am/outbox.h"
#include "runtime/comm/wait.h"

/* Before the heap opens, once the hosts are known: the bytes of arena that messages may use. */
size_t iso_am_arena_size(bool shares_heap);

/* Before the network opens, and after it has closed. */
iso_status iso_am_open(size_t arena_offset, iso_status (*commit_arena)(size_t, size_t));
void iso_am_close(void);

/* For the network's configuration. */
const char *iso_am_deliver(int source, const char *batch, size_t bytes);

/* As iso_am_reserve, but first readies this PE to send and receive. */
struct iso_am *iso_am_prepare(shmem_team_t team, const struct iso_members *members);

/* `pe` is a member's number. */
static inline struct iso_am_message iso_am_message_for(const struct iso_am *am, const void *data,
                                                       size_t bytes, int pe)
{
    return (struct iso_am_message){am->routes[pe * am->stride], iso_am_key(am->id, bytes), data};
}

/* Needs the outboxes' lock. */
static inline void iso_am_count_sent(struct iso_am *am)
{
    __atomic_store_n(&am->sent, am->sent + 1, __ATOMIC_RELAXED);
}

/* The middle of a stream, on unchecked arguments but for `bytes`. Returns false, having done
 * nothing, if the call needs the general path. */
static inline __attribute__((always_inline)) bool
iso_am_try_send(shmemx_am_t handle, const void *data, size_t bytes, int pe)
{
    struct iso_am *am = &iso_am_table[(uintptr_t)handle % ISO_AM_LIMIT];
    if (ISO_UNLIKELY(am->handle != handle || (unsigned)pe >= am->fast_size || (!data && bytes > 0)))
        return false;
    struct iso_am_message message = iso_am_message_for(am, data, bytes, pe);
    if (!iso_biased_enter(&iso_am_outboxes.lock))
        return false;
    bool appended = iso_am_append(message, bytes);
    if (ISO_LIKELY(appended))
        iso_am_count_sent(am);
    iso_biased_leave(&iso_am_outboxes.lock);
    return appended;
}

/* Outside a handler, these may run handlers, and return only when all that those have sent is on
 * its way. The second returns how many ran. */
void iso_am_send(struct iso_am *am, const void *data, size_t bytes, int pe);
size_t iso_am_poll(void);

/* Between these, the calling thread's waits run handlers. What they send may stay in the backlog
 * until iso_am_settle. */
void iso_am_begin_serving(void);
void iso_am_end_serving(void);

/* One round of what those waits do. Returns whether anything happened. */
bool iso_am_serve(void);

/* Waits, running handlers, until there is no backlog. */
void iso_am_settle(void);

#endif
