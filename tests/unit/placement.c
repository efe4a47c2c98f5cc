/* Placement over an address space that only keeps books, and fails where it is told to. */
#include "heap/placement.h"

#include "base/arith.h"
#include "heap/address_space.h"
#include "tests/unit/forked_group.h"
#include "tests/unit/require.h"
#include "tests/unit/unit.h"

enum {
    PES = 3,
    STEPS = 6,
    FAULTS = PES * STEPS * 2,
    TRIALS = FAULTS * FAULTS
};

#define STRIDE (3 * ISO_GIB + 2 * ISO_MIB)
#define UNUSED_LOW ((uintptr_t)1 << 45)
#define UNUSED_HIGH ((uintptr_t)1 << 46)
#define KERNEL_AREA ((uintptr_t)3 << 45)

struct fault {
    int pe;
    unsigned step; /* the PE's calls of the layer count from 1 */
    iso_status status;
};

static struct trial {
    struct fault faults[2];
    unsigned crowded; /* a bit for each PE on which every proposed address is taken */
    bool no_unused_range;
    size_t most_alignment; /* that the kernel's choice can have, if not 0 */
    unsigned attempts;
    uint64_t seed; /* 0 for none */

    struct outcome {
        iso_status status;
        struct iso_window window;
        struct iso_window held;
        unsigned steps;
        bool collided;
        bool failed;
        bool release_failed;
        char failure[64];
    } pes[PES];
} * trials;

static size_t trial_count;
static const struct trial *trial;
static struct outcome *mine;
static int my_pe;

static iso_status next_step(bool can_collide)
{
    mine->steps++;
    for (size_t i = 0; i < ISO_COUNT(trial->faults); i++) {
        const struct fault *fault = &trial->faults[i];
        if (fault->pe != my_pe || fault->step != mine->steps)
            continue;
        if (fault->status == ISO_FAILED) {
            mine->failed = true;
            return iso_fail("injected on PE %d", my_pe);
        }
        mine->collided |= can_collide;
        return can_collide ? ISO_TAKEN : ISO_OK;
    }
    return ISO_OK;
}

static iso_status hold(uintptr_t start, size_t bytes)
{
    REQUIRE(mine->held.size == 0);
    mine->held = (struct iso_window){start, bytes};
    return ISO_OK;
}

void iso_space_unused_range(uintptr_t *low, uintptr_t *high)
{
    *low = UNUSED_LOW;
    *high = trial->no_unused_range ? UNUSED_LOW : UNUSED_HIGH;
}

iso_status iso_space_reserve(uintptr_t start, size_t bytes)
{
    iso_status status = next_step(true);
    if (status != ISO_OK)
        return status;
    return trial->crowded >> my_pe & 1 ? ISO_TAKEN : hold(start, bytes);
}

iso_status iso_space_reserve_anywhere(size_t bytes, size_t skew, size_t alignment, size_t headroom,
                                      uintptr_t *start)
{
    /* An error lasts: a second try with less alignment is part of the same step. */
    if (mine->failed || next_step(false) != ISO_OK)
        return ISO_FAILED;
    if (trial->most_alignment && alignment > trial->most_alignment)
        return iso_fail("no room to align");
    *start = KERNEL_AREA + (size_t)(my_pe + 1) * 4096 * ISO_GIB + alignment - skew -
             iso_round_up(headroom, alignment);
    return hold(*start, bytes);
}

iso_status iso_space_release(uintptr_t start, size_t bytes)
{
    REQUIRE(start == mine->held.start && bytes == mine->held.size);
    mine->release_failed = next_step(false) != ISO_OK;
    if (mine->release_failed)
        return ISO_FAILED;
    mine->held.size = 0;
    return ISO_OK;
}

static void place_each(const struct iso_group *group)
{
    my_pe = group->pe;
    for (size_t i = 0; i < trial_count; i++) {
        trial = &trials[i];
        mine = &trials[i].pes[my_pe];
        struct iso_placement placement = {STRIDE,     2 * ISO_MIB,     my_pe, PES,
                                          PES,        trial->attempts, 2,     trial->seed != 0,
                                          trial->seed};
        iso_failure()[0] = '\0';
        mine->status = iso_place_window(group, &placement, &mine->window);
        memcpy(mine->failure, iso_failure(), sizeof mine->failure - 1);
    }
}

/* What holds of every trial, whatever was injected. */
static void check_trial(const struct trial *done)
{
    const struct outcome *first = &done->pes[0];
    bool failed = false;
    for (int pe = 0; pe < PES; pe++)
        failed |= done->pes[pe].failed;
    for (int pe = 0; pe < PES; pe++) {
        const struct outcome *own = &done->pes[pe];
        assert_int_equal(own->status, failed ? ISO_FAILED : ISO_OK);
        if (failed) {
            assert_true(own->held.size == 0 || own->release_failed);
            assert_int_equal(own->window.size, 0);
            assert_contains(own->failure, "injected on PE ");
            assert_true(done->pes[own->failure[strlen("injected on PE ")] - '0'].failed);
            continue;
        }
        assert_int_equal(own->window.start, own->held.start);
        assert_int_equal(own->window.size, own->held.size);
        assert_int_equal(own->window.size, PES * STRIDE);
        assert_int_equal(own->window.own, own->window.start + (size_t)pe * STRIDE);
        assert_int_equal(own->window.own % (done->most_alignment ? 2 * ISO_MIB : ISO_GIB), 0);
        assert_int_equal(own->window.common, first->window.common);
        assert_true(!own->window.common || own->window.own == first->window.own);
    }
}

static void run_trials(size_t count)
{
    trial_count = count;
    assert_true(group_run(PES, place_each));
    for (size_t i = 0; i < count; i++)
        check_trial(&trials[i]);
}

static const struct outcome *run_one(struct trial one)
{
    trials[0] = one;
    run_trials(1);
    return trials[0].pes;
}

static struct fault nth_fault(size_t n)
{
    return (struct fault){(int)(n % PES), (unsigned)(1 + n / PES % STEPS),
                          n / PES / STEPS ? ISO_FAILED : ISO_TAKEN};
}

static void run_every_pair_of_faults(struct trial base)
{
    for (size_t i = 0; i < TRIALS; i++) {
        trials[i] = base;
        trials[i].faults[0] = nth_fault(i % FAULTS);
        trials[i].faults[1] = nth_fault(i / FAULTS);
    }
    run_trials(TRIALS);
}

TEST(any_two_faults_leave_one_address_or_nothing)
{
    run_every_pair_of_faults((struct trial){.attempts = 100, .seed = 1});
    for (size_t i = 0; i < TRIALS; i++)
        assert_true(trials[i].pes[0].status == ISO_FAILED || trials[i].pes[0].window.common);
}

/* Here every step is reached: draws, the kernel's choice, undoing, and the fall-back. */
TEST(any_two_faults_are_survived_when_a_pe_is_crowded)
{
    for (unsigned pe = 0; pe < PES; pe++)
        run_every_pair_of_faults((struct trial){.attempts = 2, .seed = 1, .crowded = 1U << pe});
}

TEST(a_collision_on_any_pe_moves_the_heap)
{
    uintptr_t undisturbed = run_one((struct trial){.attempts = 100, .seed = 7})->window.own;
    for (int pe = 0; pe < PES; pe++) {
        const struct outcome *pes =
            run_one((struct trial){{{pe, 1, ISO_TAKEN}}, .attempts = 100, .seed = 7});
        assert_true(pes[pe].collided && pes->window.common);
        assert_int_not_equal(pes->window.own, undisturbed);
        if (pe == 0) /* the proposer draws again without a vote */
            assert_int_equal(pes[1].steps, 1);
    }
}

TEST(a_fatal_error_is_not_retried)
{
    for (int pe = 0; pe < PES; pe++) {
        const struct outcome *pes = run_one((struct trial){{{pe, 1, ISO_FAILED}}, .attempts = 100});
        assert_int_equal(pes->status, ISO_FAILED);
        for (int other = 0; other < PES; other++) /* at most reserved and released */
            assert_in_range(pes[other].steps, 0, 2);
    }
}

TEST(a_seed_repeats_the_address_and_none_does_not)
{
    enum {
        RUNS = 32
    };
    for (size_t i = 0; i < RUNS; i++)
        trials[i] = (struct trial){.attempts = 100, .seed = i < 3 ? 5 + i / 2 : 0};
    run_trials(RUNS);
    assert_int_equal(trials[0].pes->window.own, trials[1].pes->window.own);
    assert_int_not_equal(trials[0].pes->window.own, trials[2].pes->window.own);
    size_t repeats = 0;
    for (size_t i = 3; i < RUNS; i++) {
        repeats += trials[i].pes->window.own == trials[i - 1].pes->window.own;
        assert_in_range(trials[i].pes->window.own, UNUSED_LOW + PES * STRIDE,
                        UNUSED_HIGH - PES * STRIDE);
    }
    assert_in_range(repeats, 0, 2);
}

TEST(the_kernel_chooses_where_no_draw_can_work)
{
    const struct outcome *pes = run_one((struct trial){.attempts = 100, .no_unused_range = true});
    assert_true(pes->window.common && pes->window.own >= KERNEL_AREA);
    pes = run_one((struct trial){.attempts = 100, .crowded = 1U << 2});
    assert_true(pes->window.common && pes->window.own >= KERNEL_AREA);
    pes = run_one(
        (struct trial){.attempts = 100, .no_unused_range = true, .most_alignment = 2 * ISO_MIB});
    assert_true(pes->window.common);
}

TEST(each_pe_takes_its_own_address_when_attempts_run_out)
{
    for (unsigned attempts = 0; attempts <= 100; attempts += 50) {
        const struct outcome *pes = run_one((struct trial){.attempts = attempts, .crowded = 6});
        assert_int_equal(pes->status, ISO_OK);
        assert_false(pes->window.common);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_two_faults_leave_one_address_or_nothing),
        cmocka_unit_test(any_two_faults_are_survived_when_a_pe_is_crowded),
        cmocka_unit_test(a_collision_on_any_pe_moves_the_heap),
        cmocka_unit_test(a_fatal_error_is_not_retried),
        cmocka_unit_test(a_seed_repeats_the_address_and_none_does_not),
        cmocka_unit_test(the_kernel_chooses_where_no_draw_can_work),
        cmocka_unit_test(each_pe_takes_its_own_address_when_attempts_run_out),
    };
    trials = group_memory(TRIALS * sizeof *trials);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
