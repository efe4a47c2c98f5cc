/* What a listener sees of a job of one PE. This program's list of listeners takes the place of the
 * library's, which shows that a tool needs nothing more than its line there. */
#include <shmem.h>

#include "runtime/comm/arena.h"
#include "runtime/events/listener.h"
#include "unit.h"

#define OWN_BYTES 200000

static struct {
    struct iso_place own;
    int depth;
    int count[ISO_EVENT_KINDS];
    struct iso_event last[ISO_EVENT_KINDS]; /* as `after` saw it */
    size_t first_met;
} seen;

static long word;

static bool is_wanted(void)
{
    return true;
}

static iso_status open_recorder(struct iso_listener_needs *needs)
{
    needs->padded_blocks = true;
    seen.own = iso_arena_reserve(OWN_BYTES);
    return ISO_OK;
}

/* Would break the modules whose parts it overlapped. */
static void start(void)
{
    memset(iso_own(seen.own), 0xff, OWN_BYTES);
}

static void close_recorder(void)
{
}

static void before(const struct iso_event *event)
{
    seen.depth++;
    seen.count[event->kind]++;
}

static void after(const struct iso_event *event)
{
    seen.depth--;
    seen.last[event->kind] = *event;
    if (event->kind == ISO_EVENT_WAIT && event->wait.met > 0 && event->wait.met_indices)
        seen.first_met = event->wait.met_indices[0];
}

static struct iso_listener recorder = {is_wanted, open_recorder, start, close_recorder};
const struct iso_listener *const iso_listeners[] = {&recorder, NULL};

/* Checks that the calls since the last look were one, with one event, and returns that. */
static const struct iso_event *only(enum iso_event_kind kind)
{
    assert_int_equal(seen.depth, 0);
    for (enum iso_event_kind each = 0; each < ISO_EVENT_KINDS; each++)
        assert_int_equal(seen.count[each], each == kind || each == ISO_EVENT_CALL);
    memset(seen.count, 0, sizeof seen.count);
    return &seen.last[kind];
}

static void assert_extent(struct iso_extent extent, const void *address, size_t bytes)
{
    assert_ptr_equal(extent.address, address);
    assert_int_equal(extent.bytes, bytes);
}

TEST(an_access_has_both_extents_and_its_kind)
{
    static long array[16];
    static uint64_t signal;
    long local[4] = {0};
    shmem_long_get_nbi(local, array + 1, 3, 0);
    const struct iso_access_event *access = &only(ISO_EVENT_ACCESS)->access;
    assert_true(access->kind == ISO_ACCESS_GET && access->nonblocking);
    assert_ptr_equal(access->context, iso_default_context());
    assert_extent(access->remote, array + 1, 24);
    assert_extent(access->local, local, 24);

    shmem_long_iput(array, local, 5, 1, 3, 0);
    only(ISO_EVENT_ACCESS);
    assert_true(access->kind == ISO_ACCESS_PUT && !access->nonblocking && access->pattern);
    assert_int_equal(access->bytes, 24);
    assert_extent(access->remote, array, 88);
    assert_extent(access->local, local, 24);

    shmem_long_put_signal(array, local, 2, &signal, 1, SHMEM_SIGNAL_ADD, 0);
    only(ISO_EVENT_ACCESS);
    assert_extent(access->remote, array, 16);
    assert_extent(access->signal, &signal, 8);

    shmem_long_atomic_fetch_add_nbi(local, &word, 1, 0);
    only(ISO_EVENT_ACCESS);
    assert_true(access->kind == ISO_ACCESS_ATOMIC && access->fetched == local);
    assert_extent(access->remote, &word, 8);
    assert_extent(access->local, local, 8);
}

TEST(a_context_is_followed_from_creation_to_destruction)
{
    shmem_ctx_t ctx;
    assert_int_equal(shmem_ctx_create(SHMEM_CTX_NOSTORE, &ctx), 0);
    const struct iso_context *context = only(ISO_EVENT_CONTEXT)->context.context;
    assert_ptr_equal(context->handle, ctx);
    shmem_ctx_long_p(ctx, &word, 1, 0);
    assert_ptr_equal(only(ISO_EVENT_ACCESS)->access.context, context);
    shmem_ctx_fence(ctx);
    assert_int_equal(only(ISO_EVENT_ORDER)->order.kind, ISO_ORDER_FENCE);
    shmem_ctx_quiet(ctx);
    const struct iso_order_event *order = &only(ISO_EVENT_ORDER)->order;
    assert_true(order->kind == ISO_ORDER_QUIET && order->context == context);
    shmem_ctx_quiet(SHMEM_CTX_INVALID);
    only(ISO_EVENT_CALL);
    shmem_ctx_destroy(ctx);
    assert_int_equal(only(ISO_EVENT_CONTEXT)->context.action, ISO_CONTEXT_DESTROY);
}

TEST(a_barrier_completes_and_a_sync_does_not)
{
    shmem_barrier_all();
    assert_true(only(ISO_EVENT_COLLECTIVE)->collective.completes);
    shmem_sync_all();
    assert_false(only(ISO_EVENT_COLLECTIVE)->collective.completes);
}

TEST(a_new_team_is_the_one_that_its_collectives_name)
{
    static long sums[2];
    shmem_team_t team;
    assert_int_equal(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &team), 0);
    const struct iso_team *made = only(ISO_EVENT_TEAM)->team.made[0];
    assert_ptr_equal(made->handle, team);
    shmem_long_sum_reduce(team, sums + 1, sums, 1);
    const struct iso_collective_event *reduce = &only(ISO_EVENT_COLLECTIVE)->collective;
    assert_true(reduce->kind == ISO_REDUCE && reduce->team == made);
    assert_extent(reduce->dest, sums + 1, 8);
    assert_extent(reduce->source, sums, 8);
    shmem_team_destroy(team);
    assert_int_equal(only(ISO_EVENT_TEAM)->team.action, ISO_TEAM_DESTROY);
}

TEST(waits_and_locks_give_their_outcome)
{
    static long flags[3] = {0, 0, 7};
    static long lock;
    shmem_long_wait_until_any(flags, 3, NULL, SHMEM_CMP_EQ, 7);
    assert_int_equal(only(ISO_EVENT_WAIT)->wait.met, 1);
    assert_int_equal(seen.first_met, 2);
    shmem_long_test(flags, SHMEM_CMP_EQ, 7);
    assert_int_equal(only(ISO_EVENT_WAIT)->wait.met, 0);

    shmem_set_lock(&lock);
    assert_true(only(ISO_EVENT_LOCK)->lock.acquired);
    shmem_test_lock(&lock);
    assert_false(only(ISO_EVENT_LOCK)->lock.acquired);
    shmem_clear_lock(&lock);
    assert_int_equal(only(ISO_EVENT_LOCK)->lock.action, ISO_LOCK_CLEAR);
}

TEST(a_heap_call_names_the_old_block_and_the_new)
{
    void *first = shmem_malloc(64);
    const struct iso_heap_event *heap = &only(ISO_EVENT_HEAP)->heap;
    assert_true(!heap->old && heap->block == first && heap->size == 64);
    assert_int_equal(heap->room, 128); /* padded, as the listener asked */
    void *second = shmem_realloc(first, 1000);
    only(ISO_EVENT_HEAP);
    assert_true(heap->old == first && heap->block == second && heap->size == 1000);
    shmem_free(second);
    only(ISO_EVENT_HEAP);
    assert_true(heap->old == second && !heap->block && heap->size == 0);
}

TEST(only_the_last_finalize_ends_the_job)
{
    shmem_init();
    shmem_finalize();
    only(ISO_EVENT_COLLECTIVE);
    shmem_finalize();
    assert_int_equal(seen.count[ISO_EVENT_END], 1);
    assert_int_equal(seen.last[ISO_EVENT_END].end.cause, ISO_END_FINALIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_access_has_both_extents_and_its_kind),
        cmocka_unit_test(a_context_is_followed_from_creation_to_destruction),
        cmocka_unit_test(a_barrier_completes_and_a_sync_does_not),
        cmocka_unit_test(a_new_team_is_the_one_that_its_collectives_name),
        cmocka_unit_test(waits_and_locks_give_their_outcome),
        cmocka_unit_test(a_heap_call_names_the_old_block_and_the_new),
        cmocka_unit_test(only_the_last_finalize_ends_the_job),
    };
    for (size_t kind = 0; kind < ISO_EVENT_KINDS; kind++) {
        recorder.before[kind] = before;
        recorder.after[kind] = after;
    }
    shmem_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
