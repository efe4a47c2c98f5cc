/* Scans, which always block. Their operands meet in the team's order, whatever nodes it visits. */
#include <stdlib.h>

#include "runtime/coll/collectives.h"
#include "runtime/comm/rma.h"

#define SHORTEST_SHARE 512 /* that is worth a transfer to and from every member */
#define CHUNK ISO_MIB

struct scan {
    const struct iso_operands *call;
    size_t count;
    size_t width;
    iso_combiner *combine;
    bool inclusive;
};

/* Turns rows of `bytes`, one for each member, into their running sums. */
static void accumulate(const struct scan *scan, char *rows, size_t bytes, int count)
{
    for (int row = 1; row < count; row++, rows += bytes)
        scan->combine(rows + bytes, rows, rows + bytes, bytes / scan->width);
}

/* Everybody's operands fit in one exchange. */
static void scan_in_exchange(const struct scan *scan)
{
    struct iso_team *team = scan->call->team;
    size_t bytes = scan->count * scan->width;
    size_t total = bytes * (size_t)team->members.size;
    _Alignas(ISO_CACHE_LINE) char rows[2 * ISO_EXCHANGE_BYTES]; /* the first is zeros */
    memset(rows, 0, bytes + total);
    memcpy(rows + (size_t)(team->index + 1) * bytes, iso_own(scan->call->source), bytes);
    iso_exchange_pieces(team, scan->call->tag, rows + bytes, total);
    accumulate(scan, rows + bytes, bytes, team->index + 1);
    memcpy(iso_own(scan->call->dest), rows + (size_t)(team->index + scan->inclusive) * bytes,
           bytes);
}

/* Up and down a binomial tree, in which member i has the children i + 1, i + 2, i + 4 and so on, so
 * that a subtree is a range of members. A member's dest first holds the sum of its subtree, which
 * its parent reads and replaces with the sum of all members before it. */
static void scan_along_tree(const struct scan *scan)
{
    const struct iso_operands *call = scan->call;
    const struct iso_members *members = &call->team->members;
    int own = call->team->index;
    size_t bytes = scan->count * scan->width;
    char *dest = iso_own(call->dest);
    unsigned children = 0;
    while ((own >> children & 1) == 0 && own + (1L << children) < members->size)
        children++;

    /* Row r is the sum from this member up to its child r, which it excludes. */
    char *rows = iso_scratch((children + 1) * bytes);
    memcpy(rows, iso_own(call->source), bytes);
    for (unsigned round = 0; round < children; round++) {
        int child = iso_member(members, own + (1 << round));
        char *next = rows + (round + 1) * bytes;
        iso_pair_wait(call, child, round);
        scan->combine(next, next - bytes,
                      iso_get_or_map(iso_default_context(), child, next, call->dest, bytes),
                      scan->count);
    }
    if (own > 0) {
        unsigned round = (unsigned)__builtin_ctz((unsigned)own);
        int parent = iso_member(members, own - (1 << round));
        memcpy(dest, rows + children * bytes, bytes);
        iso_pair_send(call, parent, round, call->dest, NULL, 0);
        iso_pair_wait(call, parent, round);
    }
    for (unsigned round = children; round-- > 0;) {
        char *before = rows + round * bytes;
        if (own > 0) /* the next row is no longer needed */
            scan->combine(before + bytes, dest, before, scan->count);
        iso_pair_send(call, iso_member(members, own + (1 << round)), round, call->dest,
                      own > 0 ? before + bytes : before, bytes);
    }

    if (own == 0 && scan->inclusive)
        memcpy(dest, rows, bytes);
    else if (own == 0)
        memset(dest, 0, bytes);
    else if (scan->inclusive)
        scan->combine(dest, dest, rows, scan->count);
    free(rows);
}

/* This PE scans its share of the vector for the whole team, so each moves the vector twice. */
static void scan_share(const struct scan *scan)
{
    const struct iso_operands *call = scan->call;
    const struct iso_members *members = &call->team->members;
    int own = call->team->index;
    struct iso_share share = iso_share_of(scan->count, scan->width, own, members->size);
    size_t end = (share.first + share.count) * scan->width;
    size_t chunk = iso_min(iso_round_up(CHUNK / (size_t)members->size + 1, SHORTEST_SHARE),
                           share.count * scan->width);
    char *rows = iso_scratch(chunk * ((size_t)members->size + 1)); /* the first is zeros */

    for (size_t at = share.first * scan->width; at < end; at += chunk) {
        size_t bytes = iso_min(chunk, end - at);
        memset(rows, 0, bytes);
        for (int i = 0; i < members->size; i++) {
            int peer = (own + i) % members->size;
            iso_get(iso_default_context(), iso_member(members, peer),
                    rows + (size_t)(peer + 1) * bytes, iso_place_plus(call->source, at), bytes,
                    ISO_RMA_MORE | ISO_RMA_NONBLOCKING);
        }
        iso_complete(iso_default_context());
        accumulate(scan, rows + bytes, bytes, members->size);
        for (int i = 0; i < members->size; i++) {
            int peer = (own + i) % members->size;
            iso_put(iso_default_context(), iso_member(members, peer),
                    iso_place_plus(call->dest, at), rows + (size_t)(peer + scan->inclusive) * bytes,
                    bytes, ISO_RMA_MORE);
        }
    }
    iso_complete(iso_default_context());
    free(rows);
}

void iso_scan(struct iso_operands *call, size_t count, enum iso_kernel_id kernel, bool inclusive)
{
    struct scan scan = {call, count, iso_kernels[kernel].width, iso_kernel(kernel), inclusive};
    size_t size = (size_t)call->team->members.size;
    size_t bytes = count * scan.width;
    ISO_ASSERT(!call->plan);
    iso_label(call, inclusive ? ISO_INSCAN : ISO_EXSCAN, count, kernel);
    if (iso_saturating_mul(bytes, size) <= ISO_EXCHANGE_BYTES) {
        scan_in_exchange(&scan);
        return;
    }
    iso_step_exchange(call, NULL);
    if (bytes / size < SHORTEST_SHARE) {
        scan_along_tree(&scan);
    } else {
        scan_share(&scan);
        iso_step_exchange(call, NULL);
    }
}
