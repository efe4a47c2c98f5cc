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

/* A blocking get of a word in a task, which is most of what they wait for. */
static bool get_word_in_task(struct iso_lane *lane, int pe, void *dest, struct iso_place source,
                             size_t bytes)
{
    struct iso_ticket ticket;
    if (!iso_lane_add_awaited_get(lane, pe, dest, source, bytes, &ticket))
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
    else if (iso_wire_is_word(bytes) && iso_forall_task)
        is_done = get_word_in_task(lane, pe, dest, source, bytes);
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

void iso_remote_atomic(struct iso_lane *lane, int pe, struct iso_place word,
                       const struct iso_atomic *atomic, void *fetched, unsigned flags)
{
    bool is_held = fetched ? flags & ISO_NET_NONBLOCKING : !(flags & ISO_NET_UNTRACKED);
    if (is_held && atomic->op != ISO_ATOMIC_COMPARE_SWAP && atomic->op != ISO_ATOMIC_FETCH &&
        iso_lane_add_word(lane, pe, word, (fetched ? ISO_WIRE_FETCH : ISO_WIRE_UPDATE) + atomic->op,
                          atomic->width, atomic->operand, fetched))
        return;
    iso_wait_issue(lane, &(struct iso_operation){ISO_OPERATION_PUT, pe, flags, .atomic = atomic,
                                                 .word = word, .fetched = fetched});
}

void iso_remote_put_signal(struct iso_lane *lane, int pe, const struct iso_piece *pieces,
                           size_t count, struct iso_place word, const struct iso_atomic *signal,
                           unsigned flags)
{
    ISO_ASSERT(count <= ISO_MOST_PARTS);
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
