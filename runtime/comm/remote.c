#include "runtime/comm/remote.h"

#include "base/assert.h"
#include "runtime/comm/forall/forall.h"

void iso_remote_put(struct iso_lane *lane, int pe, struct iso_place dest, const void *source,
                    size_t bytes, unsigned flags)
{
    if (bytes == 0 || (bytes < ISO_WIRE_MAX_DATA && !(flags & ISO_NET_UNTRACKED) &&
                       iso_lane_add_put(lane, pe, dest, source, bytes)))
        return;
    iso_wait_issue(lane, &(struct iso_operation){
                             ISO_OPERATION_PUT, pe, flags, {{dest, (char *)source, bytes}}});
}

/* A blocking call for one word, in a task and in the middle of a batch. With no operation on its
 * stack, the task has fewer cache lines to come back to. */
static inline bool fetch_in_task(struct iso_lane *lane, int pe, struct iso_place word,
                                 const struct iso_atomic *atomic, unsigned kind, void *answer)
{
    struct iso_ticket ticket;
    if (!iso_forall_may_switch() ||
        !iso_lane_add_awaited(lane, pe, word, atomic, kind, answer, &ticket))
        return false;
    iso_forall_sleep(&ticket);
    return true;
}

static __attribute__((noinline)) void issue_get(struct iso_lane *lane, int pe, void *dest,
                                                struct iso_place source, size_t bytes,
                                                unsigned flags)
{
    iso_wait_issue(lane,
                   &(struct iso_operation){ISO_OPERATION_GET, pe, flags, {{source, dest, bytes}}});
}

void iso_remote_get(struct iso_lane *lane, int pe, void *dest, struct iso_place source,
                    size_t bytes, unsigned flags)
{
    bool is_done = bytes == 0;
    if (iso_wire_is_word(bytes) && (flags & ISO_NET_NONBLOCKING))
        is_done = iso_lane_add_word(lane, pe, source, ISO_WIRE_GET_WORD, bytes, 0, dest);
    else if (iso_wire_is_short(bytes) && (flags & ISO_NET_NONBLOCKING))
        is_done = iso_lane_add_short_get(lane, pe, dest, source, bytes);
    else if (iso_wire_is_word(bytes))
        is_done =
            fetch_in_task(lane, pe, source, &(struct iso_atomic){ISO_ATOMIC_FETCH, (unsigned)bytes},
                          ISO_WIRE_GET_WORD, dest);
    if (!is_done)
        issue_get(lane, pe, dest, source, bytes, flags);
}

/* Blocks that would have a record each are better off as transfers of their own. */
static bool share_records(const struct iso_strides *strides)
{
    return strides->block <= ISO_WIRE_MAX_DATA / 2;
}

void iso_remote_put_strided(struct iso_lane *lane, int pe, struct iso_place dest,
                            const void *source, const struct iso_strides *strides, unsigned flags)
{
    struct iso_part all = {dest, (char *)source, strides->block * strides->count};
    if (share_records(strides))
        iso_wait_issue(lane, &(struct iso_operation){ISO_OPERATION_PUT, pe, flags, {all}, strides});
    for (size_t i = 0; !share_records(strides) && i < strides->count; i++)
        iso_remote_put(lane, pe, iso_place_plus(dest, i * strides->dest),
                       all.local + i * strides->source, strides->block, flags);
}

void iso_remote_get_strided(struct iso_lane *lane, int pe, void *dest, struct iso_place source,
                            const struct iso_strides *strides, unsigned flags)
{
    struct iso_part all = {source, dest, strides->block * strides->count};
    if (share_records(strides)) {
        iso_wait_issue(lane, &(struct iso_operation){ISO_OPERATION_GET, pe, flags, {all}, strides});
        return;
    }
    for (size_t i = 0; i < strides->count; i++)
        iso_remote_get(lane, pe, all.local + i * strides->dest,
                       iso_place_plus(source, i * strides->source), strides->block,
                       flags | ISO_NET_NONBLOCKING | ISO_NET_MORE);
    if (!(flags & ISO_NET_NONBLOCKING))
        iso_remote_quiet(lane, pe);
}

static __attribute__((noinline)) void issue_atomic(struct iso_lane *lane, int pe,
                                                   struct iso_place word,
                                                   const struct iso_atomic *atomic, void *fetched,
                                                   unsigned flags)
{
    iso_wait_issue(lane, &(struct iso_operation){ISO_OPERATION_PUT, pe, flags, .atomic = atomic,
                                                 .word = word, .fetched = fetched});
}

void iso_remote_atomic(struct iso_lane *lane, int pe, struct iso_place word,
                       const struct iso_atomic *atomic, void *fetched, unsigned flags)
{
    unsigned kind = (fetched ? ISO_WIRE_FETCH : ISO_WIRE_UPDATE) + atomic->op;
    bool is_done = false;
    if (fetched && !(flags & ISO_NET_NONBLOCKING))
        is_done = fetch_in_task(lane, pe, word, atomic, kind, fetched);
    else if (!(flags & ISO_NET_UNTRACKED) && atomic->op != ISO_ATOMIC_COMPARE_SWAP &&
             atomic->op != ISO_ATOMIC_FETCH)
        is_done = iso_lane_add_word(lane, pe, word, kind, atomic->width, atomic->operand, fetched);
    if (!is_done)
        issue_atomic(lane, pe, word, atomic, fetched, flags);
}

void iso_remote_put_signal(struct iso_lane *lane, int pe, const struct iso_piece *pieces,
                           size_t count, struct iso_place word, const struct iso_atomic *signal,
                           unsigned flags)
{
    ISO_ASSERT(count <= ISO_MOST_PARTS);
    if (count == 1 && !(flags & ISO_NET_UNTRACKED) &&
        (pieces->bytes == 8 || iso_wire_is_short(pieces->bytes)) &&
        iso_lane_add_put_signal(lane, pe, pieces->dest, pieces->source, pieces->bytes, word,
                                signal))
        return;
    struct iso_operation put = {ISO_OPERATION_PUT, pe, flags | ISO_NET_SIGNAL, .atomic = signal,
                                .word = word};
    for (size_t i = 0; i < count; i++)
        put.parts[i] = (struct iso_part){pieces[i].dest, (char *)pieces[i].source, pieces[i].bytes};
    iso_wait_issue(lane, &put);
}

void iso_remote_fence(struct iso_lane *lane)
{
    if (!iso_lane_try_fence(lane))
        iso_wait_issue(lane, &(struct iso_operation){ISO_OPERATION_FENCE});
}

void iso_remote_quiet(struct iso_lane *lane, int pe)
{
    iso_wait_issue(lane, &(struct iso_operation){ISO_OPERATION_QUIET, pe});
}

void iso_remote_reclaim(struct iso_lane *lane)
{
    iso_wait_issue(lane, &(struct iso_operation){ISO_OPERATION_RECLAIM});
}
