#include "runtime/coll/drain.h"

#include <inttypes.h>

#include "base/log.h"
#include "runtime/comm/rma.h"

/* As the amount of an ISO_SYNC, which is 0 for a barrier. */
enum step {
    CREATE = 1,
    DRAIN,
    DESTROY,
};

static void exchange_serving(struct iso_team *team, struct iso_tag tag,
                             const struct iso_payload *payload)
{
    iso_am_begin_serving();
    iso_exchange(team, tag, payload);
    iso_am_end_serving();
}

struct proposal {
    uint64_t serial;
    int64_t failed_pe; /* the highest, or -1 */
};

static void merge_proposals(void *out, const void *left, const void *right, size_t count)
{
    (void)count;
    const struct proposal *a = left;
    const struct proposal *b = right;
    *(struct proposal *)out = (struct proposal){
        iso_max(a->serial, b->serial), a->failed_pe > b->failed_pe ? a->failed_pe : b->failed_pe};
}

void iso_agree_on_handle(struct iso_team *team, struct iso_am *am, shmemx_am_t *made)
{
    struct iso_tag tag = {.kind = ISO_SYNC, .amount = CREATE};
    struct proposal all = {iso_am_next_serial(), am ? -1 : iso_facts->pe};
    exchange_serving(team, tag, &(struct iso_payload){&all, &all, sizeof all, 1, merge_proposals});
    if (all.failed_pe == iso_facts->pe)
        iso_say("warning: failing on all members of the team, because on this one %s",
                iso_failure());
    if (am && all.failed_pe < 0) {
        iso_am_activate(am, team->slot, all.serial);
        *made = am->handle;
    } else if (am) {
        iso_am_release(am);
    }
    iso_exchange(team, tag, NULL);
}

static void add_counts(void *out, const void *left, const void *right, size_t count)
{
    (void)count;
    const struct iso_am_counts *a = left;
    const struct iso_am_counts *b = right;
    *(struct iso_am_counts *)out =
        (struct iso_am_counts){a->sent + b->sent, a->handled + b->handled};
}

/* One sum proves nothing, since members count at different moments. But if as many had been handled
 * by the first of two sums as had been sent by the second, then between the two none was under way
 * (Mattern's four counters). */
void iso_drain(struct iso_team *team, const struct iso_am *doomed)
{
    struct iso_tag tag = {
        .kind = ISO_SYNC, .amount = doomed ? DESTROY : DRAIN, .detail = doomed ? doomed->id : 0};
    struct iso_am_counts all;
    const struct iso_payload sum = {&all, &all, sizeof all, 1, add_counts};
    for (;;) {
        iso_am_serve();
        iso_flush();
        all = iso_am_count(team->handle);
        exchange_serving(team, tag, &sum);
        uint64_t handled = all.handled;
        if (all.sent != handled)
            continue;
        /* All members are here by now, so nobody waits long for one that runs no handlers. */
        iso_complete(iso_default_context());
        all = iso_am_count(team->handle);
        iso_exchange(team, tag, &sum);
        if (all.sent == handled)
            return;
    }
}

void iso_last_exchange(struct iso_tag tag)
{
    struct iso_am_counts all = iso_am_count(SHMEM_TEAM_INVALID);
    iso_exchange(iso_world(), tag, &(struct iso_payload){&all, &all, sizeof all, 1, add_counts});
    if (all.sent != all.handled)
        iso_fatal("%" PRIu64 " of the job's %" PRIu64 " active messages %s not been handled; call "
                  "shmemx_am_drain on their team before finalizing",
                  all.sent - all.handled, all.sent, all.sent - all.handled == 1 ? "has" : "have");
}
