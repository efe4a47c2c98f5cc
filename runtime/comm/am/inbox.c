#include "runtime/comm/am/inbox.h"

#include <stdlib.h>

#include "base/annotate.h"
#include "base/routine.h"
#include "base/symbols.h"
#include "runtime/comm/am/handles.h"
#include "runtime/comm/am/outbox.h"
#include "runtime/comm/am/site.h"
#include "runtime/comm/rma.h"

static struct {
    struct iso_am_reader *readers; /* numbered as the bells are */
    unsigned reader_count;
    size_t credit_return;

    int *held; /* a PE for each hold that has been sent */
    size_t held_count;
    size_t held_room;

    _Alignas(ISO_CACHE_LINE) char message[ISO_AM_MAX_BYTES]; /* as its handler sees it */
} in;

iso_status iso_am_inbox_open(void)
{
    const struct iso_am_site *site = &iso_am_site;
    in.reader_count = (site->shape.nodes > 1 ? 2 : 1) * site->ranks;
    if (!(in.readers = calloc(in.reader_count, sizeof *in.readers)))
        return iso_fail("malloc has no memory for %u queues", in.reader_count);
    for (unsigned i = 0; i < in.reader_count; i++) {
        struct iso_am_queue *queues = iso_am_part(
            i % site->ranks, i < site->ranks ? site->layout.queues : site->layout.sorted_queues);
        in.readers[i].queue = &queues[site->rank];
        in.readers[i].source = site->neighbours[i % site->ranks];
    }
    in.credit_return = iso_am_window(site->shape, site->ranks) / ISO_AM_RETURNS_PER_WINDOW;
    return ISO_OK;
}

void iso_am_inbox_close(void)
{
    free(in.readers);
    free(in.held);
    in.readers = NULL;
    in.held = NULL;
    in.held_count = in.held_room = 0;
}

static bool is_congested(void)
{
    return __atomic_load_n((bool *)iso_am_own_part(iso_am_site.layout.congested), __ATOMIC_RELAXED);
}

static void add_to_credit_word(int pe, uint64_t amount)
{
    size_t offset = iso_am_site.layout.credits + iso_am_site.node * sizeof(uint64_t);
    iso_atomic(iso_default_context(), pe, iso_am_place(offset),
               &(struct iso_atomic){ISO_ATOMIC_ADD, sizeof(uint64_t), amount, 0}, NULL,
               ISO_RMA_UNTRACKED);
}

static void note_hold(int pe)
{
    if (in.held_count == in.held_room) {
        in.held_room = 2 * in.held_room + 16;
        int *grown = realloc(in.held, in.held_room * sizeof *in.held);
        if (!grown)
            iso_fatal("malloc has no memory for a table of %zu PEs", in.held_room);
        in.held = grown;
    }
    in.held[in.held_count++] = pe;
}

void iso_am_inbox_lift_holds(void)
{
    while (ISO_UNLIKELY(in.held_count > 0) && !is_congested())
        add_to_credit_word(in.held[--in.held_count], -ISO_AM_HOLD);
}

/* The PEs of this node keep one count for each sender, at the PE that sorts its batches. Whoever
 * completes a credit return sends it, so credit costs as few packets for 128 PEs as for one. */
static void return_credit(unsigned sorter, int source, size_t cost)
{
    const struct iso_am_site *site = &iso_am_site;
    uint32_t route = site->routes[source];
    size_t sender =
        (size_t)(route >> ISO_AM_RANK_BITS) * iso_am_senders_per_node(site->shape, site->ranks) +
        route % ISO_AM_RANKS / site->ranks;
    uint64_t *consumed = iso_am_part(sorter, site->layout.consumed + sender * sizeof *consumed);
    uint64_t before = __atomic_fetch_add(consumed, cost, __ATOMIC_ACQ_REL);
    uint64_t returns = (before + cost) / in.credit_return - before / in.credit_return;
    if (returns == 0)
        return;
    bool holds = is_congested();
    if (holds)
        note_hold(source);
    add_to_credit_word(source, returns * ISO_AM_CREDIT_RETURN + holds * ISO_AM_HOLD);
}

/* Handles the reader's message, and those of the same kind that follow it. Returns how many. */
static inline __attribute__((always_inline)) size_t handle_run(struct iso_am_reader *reader,
                                                               const char *limit,
                                                               struct iso_am_callback run,
                                                               int source, size_t bytes)
{
    const char *at = reader->at;
    size_t count = 0;
    do {
        iso_am_copy(in.message, at + ISO_AM_TAG_SIZE, bytes);
        at += ISO_AM_TAG_SIZE + bytes;
        count++;
        __builtin_prefetch(at + ISO_AM_LOOK_AHEAD);
        run.function(in.message, bytes, source, run.arg);
    } while (at != limit && iso_am_read_tag(at) < ISO_AM_RANKS);
    reader->at = at;
    return count;
}

/* Unwinding would leave this queue, and any wait around it, half done. */
static ISO_COLD _Noreturn void refuse_unwinding(const struct iso_am *am)
{
    const void *entry = (const void *)((uintptr_t)am->program.function + 1);
    struct iso_call_site sites[8]; /* the handler itself comes last */
    const struct iso_call_site site =
        sites[iso_call_sites_unfold(&entry, 1, sites, ISO_COUNT(sites)) - 1];
    iso_routine = ISO_ROUTINE_NONE;
    iso_fatal("an exception, or the end of its thread, has left %s%s, which was handling an active "
              "message; catch it inside the handler, and set a flag",
              site.function[0] ? "" : "a function", site.function);
}

static inline void check_return(const struct iso_am *const *running)
{
    if (ISO_UNLIKELY(*running))
        refuse_unwinding(*running);
}

static size_t handle(struct iso_am_reader *reader, const char *limit)
{
    struct iso_am *am = iso_am_find_id(reader->id);
    if (!am)
        iso_fatal("a message from PE %d is for a handle that went with its team; call "
                  "shmemx_am_drain or shmemx_am_destroy before shmem_team_destroy",
                  reader->source);
    int source = iso_member_index(&am->members, reader->source);
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): its clean-up reads it */
    __attribute__((cleanup(check_return))) const struct iso_am *running = am;
    size_t count = reader->bytes == 8 ? handle_run(reader, limit, am->run, source, 8)
                                      : handle_run(reader, limit, am->run, source, reader->bytes);
    running = NULL; /* NOLINT(clang-analyzer-deadcode.DeadStores) */
    __atomic_store_n(&am->handled, am->handled + count, __ATOMIC_RELEASE);
    return count;
}

/* Stops at what was there as it began, so that no sender can keep it from the others. */
static size_t visit(unsigned index)
{
    struct iso_am_reader *reader = &in.readers[index];
    const char *limit = iso_am_reader_limit(reader);
    if (iso_locks_need_annotations()) { /* another thread of this PE may have written it */
        iso_biased_lock(&iso_am_outboxes.lock);
        iso_biased_unlock(&iso_am_outboxes.lock);
    }
    size_t total = 0;
    size_t owed = 0; /* the cost of what has been handled of a batch */
    while (reader->at != limit && iso_am_reader_advance(reader, limit)) {
        size_t count = handle(reader, limit);
        iso_annotate_release(&iso_am_outboxes.lock); /* and will use the block again */
        total += count;
        owed += count * iso_am_cost(reader->bytes);
        /* A sorter publishes whole batches, and ends a block only to write more. */
        if (index >= iso_am_site.ranks &&
            (reader->at == limit || iso_am_read_tag(reader->at) >= ISO_AM_SOURCE)) {
            return_credit(index - iso_am_site.ranks, reader->source, owed);
            owed = 0;
        }
    }
    return total;
}

size_t iso_am_inbox_serve(bool is_thorough)
{
    unsigned char *bells = iso_am_own_part(iso_am_site.layout.bells);
    unsigned least = is_thorough ? ISO_AM_BELL_OPEN : ISO_AM_BELL_RUNG;
    size_t count = 0;
    for (unsigned i = 0; i < in.reader_count; i++) {
        unsigned bell = __atomic_load_n(&bells[i], __ATOMIC_ACQUIRE);
        if (bell < least)
            continue;
        /* An exchange, so that whatever was published before a second ring is seen too. */
        if (bell == ISO_AM_BELL_RUNG)
            __atomic_exchange_n(&bells[i],
                                i < iso_am_site.ranks ? ISO_AM_BELL_OPEN : ISO_AM_BELL_SILENT,
                                __ATOMIC_ACQUIRE);
        count += visit(i);
    }
    return count;
}
