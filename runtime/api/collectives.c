/* Collectives, for teams and active sets alike. */
#include <stdlib.h>

#include "base/log.h"
#include "runtime/api/api.h"
#include "runtime/coll/collectives.h"
#include "runtime/coll/split.h"
#include "runtime/comm/rma.h"
#include "runtime/inspect/profile/profile.h"
#include "runtime/job/lifecycle.h"

static void add_to_digest(struct iso_operands *call, uint64_t value)
{
    if (ISO_UNLIKELY(iso_job.checking))
        call->arrays = (uint32_t)iso_mix(iso_mix(call->arrays) + value);
}

static uint64_t identity_of(struct iso_place place)
{
    /* A constant's offset is an address, which differs between PEs. */
    return place.region == ISO_REGION_CONSTANT ? 0 : place.offset * ISO_REGION_COUNT + place.region;
}

static void check_psync(const struct iso_party *party)
{
    iso_arg_symmetric("pSync", party->psync, SHMEM_SYNC_SIZE * sizeof(long), sizeof(long),
                      ISO_WRITE);
    for (int i = 0; i < SHMEM_SYNC_SIZE; i++)
        if (party->psync[i] != SHMEM_SYNC_VALUE)
            iso_fatal("pSync[%d] is %ld; set all SHMEM_SYNC_SIZE elements to SHMEM_SYNC_VALUE "
                      "before the first use",
                      i, party->psync[i]);
}

static void check_pwrk(const struct iso_party *party, size_t count, size_t width)
{
    size_t bytes = iso_saturating_mul(count / 2 + 1, width);
    iso_arg_symmetric("pWrk", party->pwrk, bytes, 1, ISO_WRITE);
    iso_check_disjoint("pWrk", party->pwrk, 1, "pSync", party->psync,
                       SHMEM_SYNC_SIZE * sizeof(long));
}

static struct iso_members active_set_of(const struct iso_party *party)
{
    int shift = party->size == 1 && party->log_stride > 0 ? 0 : party->log_stride;
    if (party->start < 0 || party->size < 1 || shift < 0 || shift > 30 ||
        party->start + (((long)party->size - 1) << shift) >= iso_job.n_pes)
        iso_fatal("the active set with PE_start %d, logPE_stride %d and PE_size %d is invalid; its "
                  "members must lie between 0 and %d",
                  party->start, party->log_stride, party->size, iso_job.n_pes - 1);
    int distance = iso_job.pe - party->start;
    if (distance < 0 || (distance & ((1 << shift) - 1)) || distance >> shift >= party->size)
        iso_fatal("this PE is not in the active set with PE_start %d, logPE_stride %d and PE_size "
                  "%d; only its members may call",
                  party->start, party->log_stride, party->size);
    return (struct iso_members){party->size, party->start, 1 << shift, NULL};
}

static void join_active_set(const struct iso_party *party, struct iso_operands *call)
{
    struct iso_members members = active_set_of(party);
    struct iso_place psync = {0, ISO_REGION_ARENA};
    if (ISO_UNLIKELY(iso_job.checking))
        check_psync(party);
    if (ISO_UNLIKELY(iso_job.checking || iso_job.threads_requested))
        iso_locate(party->psync, 1, &psync);
    add_to_digest(call, identity_of(psync));
    call->team = iso_active_set_begin(members, identity_of(psync));
}

static inline struct iso_operands begin(const struct iso_party *party)
{
    struct iso_operands call = {0};
    iso_call_begin();
    if (!party->is_active_set)
        call.team = iso_arg_team(party->team);
    else if (!(call.team = iso_active_set_again(party->start, party->log_stride, party->size)))
        join_active_set(party, &call);
    iso_team_enter(call.team);
    return call;
}

static inline void end(const struct iso_operands *call, size_t bytes)
{
    iso_team_leave(call->team);
    if (ISO_UNLIKELY(call->team->transient))
        iso_team_destroy(call->team);
    if (ISO_UNLIKELY(iso_job.gate == ISO_GATE_WATCHED))
        iso_profile_bytes(bytes);
    iso_call_end();
}

static inline struct iso_place array_of(const struct iso_operands *call, const char *name,
                                        const void *address, size_t bytes, size_t width,
                                        enum iso_access access)
{
    struct iso_place place = iso_arg_symmetric(name, address, bytes, width, access);
    for (int i = 0; ISO_UNLIKELY(!iso_job.one_program) && i < call->team->members.size; i++)
        iso_arg_reachable(name, place, iso_member(&call->team->members, i));
    return place;
}

enum overlap {
    DISJOINT,
    MAY_COINCIDE,
    UNCHECKED
};

static inline void take_arrays(struct iso_operands *call, void *dest, size_t dest_bytes,
                               const void *source, size_t source_bytes, size_t width,
                               enum overlap overlap)
{
    call->dest = array_of(call, "dest", dest, dest_bytes, width, ISO_WRITE);
    call->source = array_of(call, "source", source, source_bytes, width, ISO_READ);
    if (ISO_LIKELY(!iso_job.checking))
        return;
    if (overlap == DISJOINT || (overlap == MAY_COINCIDE && dest != source))
        iso_check_disjoint("dest", dest, dest_bytes, "source", source, source_bytes);
    add_to_digest(call, identity_of(call->dest));
}

void iso_api_sync(const struct iso_party *party, bool quiet_first)
{
    if (ISO_UNLIKELY(iso_exiting_here))
        return;
    struct iso_operands call = begin(party);
    if (quiet_first) /* the exchange itself publishes stores */
        iso_complete(ISO_NET_ALL_PES);
    /* A sync that meets a barrier does no harm here, so only the checker tells them apart. */
    struct iso_tag tag = {
        .kind = ISO_SYNC, .arrays = call.arrays, .detail = quiet_first && iso_job.checking};
    iso_exchange(call.team, tag, NULL);
    end(&call, 0);
}

void iso_api_broadcast(const struct iso_party *party, void *dest, const void *source, size_t count,
                       size_t width, int root)
{
    struct iso_operands call = begin(party);
    size_t bytes = iso_saturating_mul(count, width);
    if (root < 0 || root >= call.team->members.size)
        iso_fatal("the root %d is out of range; it counts within the %s, from 0 to %d", root,
                  party->is_active_set ? "active set" : "team", call.team->members.size - 1);
    take_arrays(&call, dest, bytes, source, bytes, width, MAY_COINCIDE);
    add_to_digest(&call, identity_of(call.source));
    iso_broadcast(&call, bytes, root, !party->is_active_set);
    end(&call, bytes);
}

void iso_api_collect(const struct iso_party *party, void *dest, const void *source, size_t count,
                     size_t width)
{
    struct iso_operands call = begin(party);
    size_t bytes = iso_saturating_mul(count, width);
    size_t size = (size_t)call.team->members.size;
    size_t few[64];
    size_t *offsets = size < ISO_COUNT(few) ? few : calloc(size + 1, sizeof *offsets);
    if (!offsets)
        iso_fatal("malloc has no memory for a table of %zu PEs", size);
    iso_arg_symmetric("source", source, bytes, width, ISO_READ); /* before others trust its size */
    iso_gather_offsets(call.team, bytes, offsets);
    take_arrays(&call, dest, offsets[size], source, bytes, width, DISJOINT);
    iso_gather_all(&call, bytes, offsets);
    if (offsets != few)
        free(offsets);
    end(&call, bytes);
}

void iso_api_fcollect(const struct iso_party *party, void *dest, const void *source, size_t count,
                      size_t width)
{
    struct iso_operands call = begin(party);
    size_t bytes = iso_saturating_mul(count, width);
    size_t total = iso_saturating_mul(bytes, (size_t)call.team->members.size);
    take_arrays(&call, dest, total, source, bytes, width, DISJOINT);
    add_to_digest(&call, identity_of(call.source));
    iso_gather_all(&call, bytes, NULL);
    end(&call, bytes);
}

void iso_api_alltoall(const struct iso_party *party, void *dest, const void *source,
                      const struct iso_pattern *pattern)
{
    struct iso_operands call = begin(party);
    size_t size = (size_t)call.team->members.size;
    size_t dest_extent;
    size_t source_extent;
    struct iso_strides strides = iso_arg_pattern(pattern, size, &dest_extent, &source_extent);
    /* Strided arrays may interleave without sharing an element. */
    bool dense = pattern->dest_stride == 1 && pattern->source_stride == 1;
    take_arrays(&call, dest, dest_extent, source, source_extent, pattern->width,
                dense || dest == source ? DISJOINT : UNCHECKED);
    add_to_digest(&call, identity_of(call.source));
    add_to_digest(&call, strides.dest);
    add_to_digest(&call, strides.source);
    iso_alltoall(&call, &strides);
    end(&call, strides.block * strides.count * size);
}

void iso_api_reduce(const struct iso_party *party, void *dest, const void *source, size_t count,
                    enum iso_kernel_id kernel, enum iso_collective kind)
{
    struct iso_operands call = begin(party);
    size_t width = iso_kernels[kernel].width;
    size_t bytes = iso_saturating_mul(count, width);
    take_arrays(&call, dest, bytes, source, bytes, iso_kernels[kernel].alignment, MAY_COINCIDE);
    add_to_digest(&call, identity_of(call.source));
    if (ISO_UNLIKELY(iso_job.checking) && party->pwrk)
        check_pwrk(party, count, width);
    if (kind == ISO_REDUCE)
        iso_reduce(&call, count, kernel);
    else
        iso_scan(&call, count, kernel, kind == ISO_INSCAN);
    end(&call, bytes);
}
