/* Collectives, for teams and active sets alike. */
#include <stdlib.h>

#include "base/log.h"
#include "runtime/api/api.h"
#include "runtime/coll/collectives.h"
#include "runtime/coll/split.h"
#include "runtime/coll/tasks.h"

/* A number for the memory at an address, which is the same on every PE if it is symmetric. */
static uint64_t identity_of(const void *address, size_t bytes)
{
    struct iso_place place = iso_arena(0);
    if (bytes > 0 && !iso_locate(address, 1, &place))
        iso_locate_constant(address, bytes, &place);
    /* A constant's offset is an address, which differs between PEs. */
    return place.region == ISO_REGION_CONSTANT ? 0 : iso_place_number(place);
}

/* Of the arguments that members must agree on, and that a tag has no room for. */
static uint32_t digest_of(const struct iso_collective_event *call)
{
    const struct iso_pattern *pattern = call->pattern;
    uint64_t values[] = {
        identity_of(call->psync.address, call->psync.bytes),
        identity_of(call->dest.address, call->dest.bytes),
        /* A PE that gives nothing to a collect may pass any source. */
        call->kind == ISO_COLLECT ? 0 : identity_of(call->source.address, call->source.bytes),
        pattern ? (size_t)pattern->dest_stride * pattern->width : 0,
        pattern ? (size_t)pattern->source_stride * pattern->width : 0,
    };
    uint64_t digest = 0;
    for (size_t i = 0; i < ISO_COUNT(values); i++)
        digest = iso_mix(digest + values[i] + 1);
    return (uint32_t)digest;
}

/* For a call whose two arrays have one size; the others change it before they announce it. */
static void describe(struct iso_event *event, enum iso_collective kind, const void *dest,
                     const void *source, size_t bytes, size_t alignment)
{
    event->kind = ISO_EVENT_COLLECTIVE;
    event->collective = (struct iso_collective_event){
        .kind = kind,
        .bytes = bytes,
        .dest = {"dest", dest, bytes, alignment},
        .source = {"source", source, bytes, alignment},
    };
}

/* Returns the digest for the call's tags. */
static uint32_t announce(struct iso_event *event, const struct iso_participants *who,
                         struct iso_team *team)
{
    event->collective.team = team;
    event->collective.number = team->calls;
    event->collective.nonblocking = who->is_nonblocking;
    if (who->is_active_set)
        event->collective.psync = (struct iso_extent){
            "pSync", who->psync, SHMEM_SYNC_SIZE * who->psync_width, who->psync_width};
    iso_event_before(event);
    return team->strict ? digest_of(&event->collective) : 0;
}

/* NULL on a PE that is no member. */
static struct iso_team *join_active_set(const struct iso_participants *who)
{
    iso_allow_collective();
    int shift = who->size == 1 && who->log_stride > 0 ? 0 : who->log_stride;
    if (who->start < 0 || who->size < 1 || shift < 0 || shift > 30 ||
        who->start + (((long)who->size - 1) << shift) >= iso_facts->n_pes)
        iso_fatal("the active set with PE_start %d, logPE_stride %d and PE_size %d is invalid; its "
                  "members must lie between 0 and %d",
                  who->start, who->log_stride, who->size, iso_facts->n_pes - 1);
    int distance = iso_facts->pe - who->start;
    if (distance < 0 || (distance & ((1 << shift) - 1)) || distance >> shift >= who->size) {
        iso_events_tolerate(false,
                            "this PE is not in the active set with PE_start %d, logPE_stride %d "
                            "and PE_size %d, so the call does nothing; only its members may call",
                            who->start, who->log_stride, who->size);
        return NULL;
    }
    return iso_active_set_begin((struct iso_members){who->size, who->start, 1 << shift, NULL},
                                iso_threads_requested() ? identity_of(who->psync, 1) : 0);
}

static inline struct iso_team *enter(const struct iso_participants *who)
{
    struct iso_team *team;
    iso_call_begin();
    if (!who->is_active_set)
        team = iso_arg_team(who->team);
    else if (!(team = iso_active_set_again(who->start, who->log_stride, who->size)))
        team = join_active_set(who);
    if (ISO_UNLIKELY(!team))
        iso_call_end();
    else if (ISO_UNLIKELY(who->is_nonblocking))
        iso_team_hold(team);
    else
        iso_team_enter(team);
    return team;
}

/* With no team in the result, the call has ended already. */
static inline struct iso_operands begin(const struct iso_participants *who)
{
    return (struct iso_operands){enter(who)};
}

/* Comes before the algorithm of a call that may be non-blocking, and the next after it. */
static inline struct iso_task *plan(const struct iso_participants *who, struct iso_operands *call,
                                    const struct iso_event *event)
{
    return ISO_UNLIKELY(who->is_nonblocking) ? iso_api_begin_request(who->request, call, event)
                                             : NULL;
}

static inline void start(const struct iso_participants *who, const struct iso_operands *call,
                         struct iso_task *task)
{
    if (ISO_UNLIKELY(task))
        *who->request = iso_task_start(task, call);
}

static inline void end(const struct iso_operands *call, struct iso_event *event)
{
    if (iso_events_on())
        iso_event_after(event);
    iso_team_leave(call->team);
    if (ISO_UNLIKELY(call->team->transient))
        iso_team_destroy(call->team);
    iso_call_end();
}

static inline struct iso_place array_of(const struct iso_operands *call, const char *name,
                                        const void *address, size_t bytes, enum iso_access access)
{
    struct iso_place place = iso_place_of(name, address, bytes, access);
    for (int i = 0; ISO_UNLIKELY(!iso_facts->one_program) && i < call->team->members.size; i++)
        iso_arg_reachable(name, place, iso_member(&call->team->members, i));
    return place;
}

static inline void take_arrays(struct iso_operands *call, void *dest, size_t dest_bytes,
                               const void *source, size_t source_bytes)
{
    call->dest = array_of(call, "dest", dest, dest_bytes, ISO_WRITE);
    call->source = array_of(call, "source", source, source_bytes, ISO_READ);
}

void iso_api_sync(const struct iso_participants *who, bool quiet_first)
{
    if (ISO_UNLIKELY(iso_exiting_here))
        return;
    struct iso_operands call = begin(who);
    if (!call.team)
        return;
    struct iso_tag tag = {.kind = ISO_SYNC};
    struct iso_event event;
    if (iso_events_on()) {
        describe(&event, ISO_SYNC, NULL, NULL, 0, 1);
        event.collective.completes = quiet_first;
        tag.arrays = announce(&event, who, call.team);
        /* A sync that meets a barrier does no harm here, so only a strict team tells them apart. */
        tag.detail = quiet_first && call.team->strict;
    }
    if (quiet_first) /* the exchange itself publishes stores */
        iso_complete(iso_default_context());
    struct iso_task *task = plan(who, &call, &event);
    if (ISO_UNLIKELY(task)) {
        call.tag = tag;
        call.tag.routine = iso_routine;
        iso_step_exchange(&call, NULL);
        start(who, &call, task);
    } else {
        iso_exchange(call.team, tag, NULL);
    }
    end(&call, &event);
}

void iso_api_broadcast(const struct iso_participants *who, void *dest, const void *source,
                       size_t count, size_t width, int root)
{
    struct iso_operands call = begin(who);
    if (!call.team)
        return;
    size_t bytes = iso_saturating_mul(count, width);
    if (root < 0 || root >= call.team->members.size)
        iso_fatal("the root %d is out of range; it counts within the %s, from 0 to %d", root,
                  who->is_active_set ? "active set" : "team", call.team->members.size - 1);
    take_arrays(&call, dest, bytes, source, bytes);
    struct iso_event event;
    if (iso_events_on()) {
        describe(&event, ISO_BROADCAST, dest, source, bytes, width);
        event.collective.root = root;
        event.collective.spares_root = who->is_active_set;
        call.tag.arrays = announce(&event, who, call.team);
    }
    struct iso_task *task = plan(who, &call, &event);
    iso_broadcast(&call, bytes, root, !who->is_active_set);
    start(who, &call, task);
    end(&call, &event);
}

/* Checks the source before others trust its size. */
static void gather_offsets(const struct iso_participants *who, struct iso_team *team,
                           const void *source, size_t bytes, size_t width, size_t *offsets)
{
    iso_place_of("source", source, bytes, ISO_READ);
    struct iso_event event;
    if (iso_events_on()) {
        describe(&event, ISO_COLLECT, NULL, source, 0, width);
        event.collective.source.bytes = bytes;
        announce(&event, who, team);
    }
    iso_gather_offsets(team, bytes, offsets);
    if (iso_events_on())
        iso_event_after(&event);
}

/* `offsets` is as for iso_gather_all. */
static inline void gather(const struct iso_participants *who, struct iso_operands *call, void *dest,
                          const void *source, size_t bytes, size_t width, const size_t *offsets)
{
    size_t size = (size_t)call->team->members.size;
    size_t total = offsets ? offsets[size] : iso_saturating_mul(bytes, size);
    take_arrays(call, dest, total, source, bytes);
    struct iso_event event;
    if (iso_events_on()) {
        describe(&event, offsets ? ISO_COLLECT : ISO_FCOLLECT, dest, source, bytes, width);
        event.collective.dest.bytes = total;
        call->tag.arrays = announce(&event, who, call->team);
    }
    iso_gather_all(call, bytes, offsets);
    end(call, &event);
}

void iso_api_collect(const struct iso_participants *who, void *dest, const void *source,
                     size_t count, size_t width)
{
    struct iso_operands call = begin(who);
    if (!call.team)
        return;
    size_t bytes = iso_saturating_mul(count, width);
    size_t size = (size_t)call.team->members.size;
    size_t few[64];
    size_t *offsets = size < ISO_COUNT(few) ? few : calloc(size + 1, sizeof *offsets);
    if (!offsets)
        iso_fatal("malloc has no memory for a table of %zu PEs", size);
    gather_offsets(who, call.team, source, bytes, width, offsets);
    gather(who, &call, dest, source, bytes, width, offsets);
    if (offsets != few)
        free(offsets);
}

void iso_api_fcollect(const struct iso_participants *who, void *dest, const void *source,
                      size_t count, size_t width)
{
    struct iso_operands call = begin(who);
    if (!call.team)
        return;
    gather(who, &call, dest, source, iso_saturating_mul(count, width), width, NULL);
}

void iso_api_alltoall(const struct iso_participants *who, void *dest, const void *source,
                      const struct iso_pattern *pattern)
{
    struct iso_operands call = begin(who);
    if (!call.team)
        return;
    size_t size = (size_t)call.team->members.size;
    size_t dest_extent;
    size_t source_extent;
    struct iso_strides strides = iso_pattern_measure(pattern, size, &dest_extent, &source_extent);
    take_arrays(&call, dest, dest_extent, source, source_extent);
    struct iso_event event;
    if (iso_events_on()) {
        describe(&event, ISO_ALLTOALL, dest, source, strides.block * strides.count * size,
                 pattern->width);
        event.collective.dest.bytes = dest_extent;
        event.collective.source.bytes = source_extent;
        event.collective.pattern = pattern;
        call.tag.arrays = announce(&event, who, call.team);
    }
    struct iso_task *task = plan(who, &call, &event);
    iso_alltoall(&call, &strides);
    start(who, &call, task);
    end(&call, &event);
}

/* Up to the end of the last piece. A PE that has none still names the array, unless it is NULL. */
static size_t span_of(const void *array, struct iso_pieces pieces, size_t count)
{
    size_t span = array != NULL;
    for (size_t i = 0; i < count; i++)
        if (pieces.sizes[i] > 0)
            span = iso_max(span, iso_saturating_add(pieces.offsets[i], pieces.sizes[i]));
    return span;
}

void iso_api_alltoallv(const struct iso_participants *who, void *dest, const size_t *dest_offsets,
                       size_t *dest_sizes, const void *source, struct iso_pieces pieces)
{
    struct iso_operands call = begin(who);
    if (!call.team)
        return;
    size_t size = (size_t)call.team->members.size;
    size_t table = size * sizeof(size_t);
    iso_arg_pointer("t_offsets", dest_offsets);
    iso_arg_pointer("t_sizes", dest_sizes);
    struct iso_place offsets_place = array_of(&call, "s_offsets", pieces.offsets, table, ISO_READ);
    struct iso_place sizes_place = array_of(&call, "s_sizes", pieces.sizes, table, ISO_READ);
    size_t source_span = span_of(source, pieces, size);
    call.source = array_of(&call, "source", source, source_span, ISO_READ);
    size_t *offsets = calloc(2, table);
    if (!offsets)
        iso_fatal("malloc has no memory for a table of %zu PEs", size);
    size_t *sizes = offsets + size;

    struct iso_event event;
    if (iso_events_on()) {
        describe(&event, ISO_ALLTOALL, NULL, source, 0, 1);
        event.collective.source.bytes = source_span;
        event.collective.source_pieces = pieces;
        call.tag.arrays = announce(&event, who, call.team);
    }
    iso_alltoallv_survey(call.team, call.tag.arrays, offsets_place, sizes_place, offsets, sizes);
    if (iso_events_on())
        iso_event_after(&event);

    struct iso_pieces arrivals = {dest_offsets, sizes};
    size_t dest_span = span_of(dest, arrivals, size);
    call.dest = array_of(&call, "target", dest, dest_span, ISO_WRITE);
    for (size_t i = 0; !source && i < size; i++)
        if (sizes[i] > 0)
            iso_bad_pointer("source");
    if (iso_events_on()) {
        event.collective.dest = (struct iso_extent){"target", dest, dest_span, 1};
        event.collective.dest_pieces = arrivals;
        for (size_t i = 0; i < size; i++)
            event.collective.bytes += pieces.sizes[i];
        call.tag.arrays = announce(&event, who, call.team);
    }
    iso_alltoallv(&call, dest_offsets, offsets, sizes);
    end(&call, &event);
    memcpy(dest_sizes, sizes, table); /* last, in case it is s_sizes too */
    free(offsets);
}

void iso_api_reduce(const struct iso_participants *who, void *dest, const void *source,
                    size_t count, enum iso_kernel_id kernel, enum iso_collective kind)
{
    struct iso_operands call = begin(who);
    if (!call.team)
        return;
    size_t width = iso_kernels[kernel].width;
    size_t bytes = iso_saturating_mul(count, width);
    take_arrays(&call, dest, bytes, source, bytes);
    struct iso_event event;
    if (iso_events_on()) {
        describe(&event, kind, dest, source, bytes, iso_kernels[kernel].alignment);
        if (who->pwrk)
            event.collective.pwrk =
                (struct iso_extent){"pWrk", who->pwrk, iso_saturating_mul(count / 2 + 1, width), 1};
        call.tag.arrays = announce(&event, who, call.team);
    }
    struct iso_task *task = plan(who, &call, &event);
    if (kind == ISO_REDUCE)
        iso_reduce(&call, count, kernel);
    else
        iso_scan(&call, count, kernel, kind == ISO_INSCAN);
    start(who, &call, task);
    end(&call, &event);
}
