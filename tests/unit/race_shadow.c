#include <pthread.h>
#include <sched.h>

#include "runtime/inspect/race/cells.h"
#include "runtime/inspect/race/shadow.h"
#include "tests/unit/unit.h"

#define ROUNDS 300
#define WORD ((const char *)(64 * ISO_CHUNK_SIZE)) /* the shadow never touches it */

static unsigned races;
static unsigned arrivals;

static void count_race(const void *address, struct iso_record earlier,
                       const struct iso_race_access *later)
{
    (void)address, (void)earlier, (void)later;
    __atomic_fetch_add(&races, 1, __ATOMIC_RELAXED);
}

/* It never sleeps, so that both threads leave at nearly the same time. */
static void meet(unsigned *meetings)
{
    ++*meetings;
    __atomic_fetch_add(&arrivals, 1, __ATOMIC_ACQ_REL);
    while (__atomic_load_n(&arrivals, __ATOMIC_ACQUIRE) < 2 * *meetings)
        sched_yield();
}

static void access_as(unsigned pe, enum iso_touch touch, bool may_be_inlined)
{
    static const struct iso_clock knows_nothing;
    union iso_traits load = {.pe = pe, .touch = ISO_TOUCH_READ};
    union iso_traits store = {.pe = pe, .touch = ISO_TOUCH_WRITE};
    bool writes = iso_touch_writes(touch);
    union iso_traits traits = writes ? store : load;
    struct iso_race_access access = {iso_site_for((uintptr_t)WORD, traits), traits, 1,
                                     &knows_nothing};
    uint64_t *cells = may_be_inlined ? iso_cells_find((uintptr_t)WORD) : NULL;
    if (!cells || !iso_cells_try_own(cells, 0xff, writes, load.bits, store.bits, 1, WORD))
        iso_shadow_access(WORD, 8, &access, true);
}

static void *write_from_elsewhere(void *unused)
{
    for (unsigned round = 0, meetings = 0; round < ROUNDS; round++) {
        meet(&meetings);
        access_as(1, ISO_TOUCH_WRITE, false);
        meet(&meetings);
    }
    return unused;
}

/* Both then wait for the shadow's page, between looking at the word's cells and filling one. */
TEST(first_accesses_to_a_word_see_each_other_even_at_the_same_time)
{
    iso_shadow_listener.race = count_race;
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, write_from_elsewhere, NULL), 0);
    unsigned missed = 0;
    for (unsigned round = 0, meetings = 0; round < ROUNDS; round++) {
        meet(&meetings);
        access_as(0, round % 2 ? ISO_TOUCH_READ : ISO_TOUCH_WRITE, round % 4 < 2);
        meet(&meetings);
        missed += __atomic_exchange_n(&races, 0, __ATOMIC_RELAXED) == 0;
        iso_shadow_forget(WORD, ISO_CHUNK_SIZE);
    }
    assert_int_equal(pthread_join(other, NULL), 0);
    assert_int_equal(missed, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_accesses_to_a_word_see_each_other_even_at_the_same_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
