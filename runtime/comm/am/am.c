#include "runtime/comm/am/am.h"

#include <pthread.h>
#include <stdio.h>

#include "base/annotate.h"
#include "base/log.h"
#include "base/routine.h"
#include "runtime/comm/am/inbox.h"
#include "runtime/comm/am/site.h"
#include "runtime/comm/am/sorter.h"
#include "runtime/comm/rma.h"

/* A look at the network can be a system call, so a loop that sends and polls makes few. */
#define BUSY_POLLS_PER_LOOK 32

_Static_assert(ISO_AM_RANK_BITS == ISO_WIRE_RANK_BITS, "a tag can name any PE that the wire can");
_Static_assert(ISO_AM_MAX_BYTES == SHMEMX_AM_MAX_SIZE, "the header tells the truth");

ISO_THREAD_LOCAL bool iso_am_in_handler;

static struct {
    pthread_mutex_t lock; /* for becoming ready */
    bool is_ready;
    bool is_serving;             /* a thread has the right to run handlers */
    struct iso_am_sorter sorter; /* under the network's lock; opened by the first batch */
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

ISO_THREAD_LOCAL size_t iso_am_handled_here;

size_t iso_am_arena_size(bool shares_heap)
{
    return iso_am_lay_out(iso_am_survey(shares_heap)).end;
}

iso_status iso_am_open(size_t arena_offset, iso_status (*commit_arena)(size_t, size_t))
{
    return iso_am_site_open(arena_offset, commit_arena);
}

void iso_am_close(void)
{
    iso_am_handles_close();
    iso_am_inbox_close();
    iso_am_outboxes_close();
    iso_am_sorter_close(&state.sorter);
    iso_am_site_close();
    state.is_ready = false;
}

static iso_status get_ready(void)
{
    const struct iso_am_site *site = &iso_am_site;
    if (site->commit_arena(site->arena_offset, site->layout.sorted_queues) == ISO_OK &&
        iso_am_site_add_routes() == ISO_OK && iso_am_outboxes_open() == ISO_OK &&
        iso_am_inbox_open() == ISO_OK) {
        __atomic_store_n(&state.is_ready, true, __ATOMIC_RELEASE);
        return ISO_OK;
    }
    iso_am_outboxes_close();
    return ISO_FAILED;
}

struct iso_am *iso_am_prepare(shmem_team_t team, const struct iso_members *members)
{
    pthread_mutex_lock(&state.lock);
    iso_status status = state.is_ready ? ISO_OK : get_ready();
    pthread_mutex_unlock(&state.lock);
    return status == ISO_OK ? iso_am_reserve(team, members) : NULL;
}

const char *iso_am_deliver(int source, const char *batch, size_t bytes)
{
    const struct iso_am_site *site = &iso_am_site;
    struct iso_am_sorter *sorter = &state.sorter;
    if (!sorter->piles) {
        struct iso_am_queue *queues = iso_am_own_part(site->layout.sorted_queues);
        iso_am_commit(queues, site->layout.blocks - site->layout.sorted_queues);
        if (!iso_am_sorter_open(sorter, queues, site->ranks,
                                iso_am_pool_at(site->layout.sorted_blocks, site->layout.end)))
            return "malloc has no memory to sort its messages";
    }
    const char *fault = iso_am_sort(sorter, source, batch, bytes);
    for (unsigned i = 0; i < sorter->served_count; i++)
        iso_am_ring(sorter->served[i], site->ranks + site->rank);
    return fault;
}

/* Runs handlers and works off the backlog, unless that is being done. Returns whether it got on. */
static bool serve(bool is_thorough)
{
    if (!__atomic_load_n(&state.is_ready, __ATOMIC_ACQUIRE) ||
        __atomic_load_n(&state.is_serving, __ATOMIC_RELAXED) ||
        __atomic_exchange_n(&state.is_serving, true, __ATOMIC_ACQUIRE))
        return false;
    iso_annotate_acquire(&state.is_serving);
    unsigned routine = iso_routine;
    const void *caller = iso_caller;
    struct iso_forall_task *task = iso_forall_hold();
    iso_am_in_handler = true;
    size_t count = iso_am_inbox_serve(is_thorough);
    iso_am_in_handler = false;
    iso_routine = routine;
    iso_caller = caller;
    iso_am_handled_here += count;

    bool has_sent = iso_am_work_off_backlog();
    iso_am_inbox_lift_holds();
    iso_forall_release(task);
    iso_annotate_release(&state.is_serving);
    __atomic_store_n(&state.is_serving, false, __ATOMIC_RELEASE);
    return count > 0 || has_sent;
}

static bool serve_full_blocks_first(void)
{
    return serve(false) || serve(true);
}

bool iso_am_serve(void)
{
    if (serve_full_blocks_first())
        return true;
    iso_flush();
    return false;
}

void iso_am_begin_serving(void)
{
    ISO_ASSERT(!iso_am_in_handler && !iso_wait_callback);
    iso_wait_callback = iso_am_serve;
}

void iso_am_end_serving(void)
{
    iso_wait_callback = NULL;
}

static void describe_backlog(const void *unused, struct iso_wait_details *details)
{
    (void)unused;
    snprintf(details->text, sizeof details->text,
             "for room for the messages that its handlers have sent");
}

void iso_am_settle(void)
{
    if (ISO_LIKELY(!iso_am_has_backlog()))
        return;
    struct iso_wait wait = {.describe = describe_backlog, .keeps_batches = true};
    iso_wait_callback = serve_full_blocks_first;
    while (iso_am_has_backlog())
        iso_wait_step(&wait);
    iso_wait_callback = NULL;
    iso_wait_end(&wait);
}

static void describe_target(const void *subject, struct iso_wait_details *details)
{
    int pe = *(const int *)subject;
    snprintf(details->text, sizeof details->text,
             "for PE %d%s to handle earlier messages, in shmemx_am_poll or shmemx_am_drain", pe,
             iso_node_of(pe) == iso_node_of(iso_facts->pe) ? "" : " or another of its node");
}

static void await_departure(struct iso_am_message message, uint64_t number, int pe)
{
    struct iso_wait wait = {describe_target, &pe, .keeps_batches = true};
    iso_wait_callback = serve_full_blocks_first;
    while (!iso_am_has_departed(message, number))
        iso_wait_step(&wait);
    iso_wait_callback = NULL;
    iso_wait_end(&wait);
}

void iso_am_send(struct iso_am *am, const void *data, size_t bytes, int pe)
{
    ISO_ASSERT(bytes <= ISO_AM_MAX_BYTES);
    struct iso_am_message message = iso_am_message_for(am, data, bytes, pe);
    iso_biased_lock(&iso_am_outboxes.lock);
    enum iso_am_outcome outcome = iso_am_post(message, iso_am_in_handler);
    uint64_t number = iso_am_last_deferred(message);
    iso_am_count_sent(am);
    iso_biased_unlock(&iso_am_outboxes.lock);
    if (outcome == ISO_AM_ADDED || iso_am_in_handler)
        return;
    if (outcome == ISO_AM_NO_ROOM) {
        await_departure(message, number, iso_member(&am->members, pe));
    } else {
        if (iso_facts->networked && message.route >> ISO_AM_RANK_BITS < iso_am_site.shape.nodes)
            iso_net_poll(iso_network, true);
        serve(false);
    }
    iso_am_settle();
}

size_t iso_am_poll(void)
{
    static ISO_THREAD_LOCAL unsigned busy_polls;
    if (iso_am_in_handler)
        return 0;
    if (!iso_am_is_sending()) {
        iso_wait_poll();
    } else {
        if (iso_facts->networked && ++busy_polls % BUSY_POLLS_PER_LOOK == 0)
            iso_net_poll(iso_network, true);
        iso_forall_count_atomic();
    }
    size_t before = iso_am_handled_here;
    serve(true);
    iso_am_settle();
    return iso_am_handled_here - before;
}

void iso_refuse_collective(void)
{
    if (!iso_am_in_handler)
        iso_fatal("this collective was called in the body of shmemx_forall, whose iterations reach "
                  "it in another order on each PE; call it before or after the loop");
    iso_fatal("this collective was called inside the handler of an active message, where the other "
              "PEs cannot join it; let the handler set a flag, and call it afterwards");
}
