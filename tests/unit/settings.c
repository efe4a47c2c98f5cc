#include "base/settings.h"

#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/unit.h"

static int forget_environment(void **state)
{
    (void)state;
    return clearenv();
}

static uint64_t read_with(const char *name, const char *text, enum iso_setting setting)
{
    setenv(name, text, 1);
    assert_int_equal(iso_settings_read(), ISO_OK);
    return iso_settings[setting].number;
}

static void assert_refused(const char *name, const char *text, const char *message)
{
    setenv(name, text, 1);
    assert_int_equal(iso_settings_read(), ISO_FAILED);
    assert_contains(iso_failure(), message);
    unsetenv(name);
}

TEST(unset_and_blank_variables_give_the_defaults)
{
    assert_int_equal(read_with("ISOHEAP_PLACEMENT_ATTEMPTS", "3", ISO_SET_PLACEMENT_ATTEMPTS), 3);
    assert_int_equal(read_with("ISOHEAP_PLACEMENT_ATTEMPTS", " \r", ISO_SET_PLACEMENT_ATTEMPTS),
                     100);
    assert_int_equal(iso_settings[ISO_SET_SEGMENT].number, ISO_SEGMENT_AUTO);
    assert_int_equal(iso_settings[ISO_SET_SHARE_GLOBALS].number, 1);
    assert_int_equal(iso_settings[ISO_SET_DEBUG].number, 0);
    for (int i = 0; i < ISO_SETTING_COUNT; i++)
        assert_null(iso_settings[i].variable);
}

TEST(the_standard_name_of_the_size_beats_the_older_ones)
{
    assert_int_equal(read_with("SHMEM_SYMMETRIC_HEAP_SIZE", "3k", ISO_SET_SYMMETRIC_SIZE), 3072);
    assert_int_equal(read_with("SMA_SYMMETRIC_SIZE", "2k", ISO_SET_SYMMETRIC_SIZE), 2048);
    assert_int_equal(read_with("SHMEM_SYMMETRIC_SIZE", "1k", ISO_SET_SYMMETRIC_SIZE), 1024);
    assert_int_equal(read_with("SHMEM_SYMMETRIC_SIZE", "", ISO_SET_SYMMETRIC_SIZE), 2048);
    assert_string_equal(iso_settings[ISO_SET_SYMMETRIC_SIZE].variable, "SMA_SYMMETRIC_SIZE");
}

TEST(words_ignore_case_and_spaces)
{
    static const char *const kinds[] = {"Auto", "MEMFD", " posix", "sysv\r", "file ", "ucx"};
    static const char *const switches[] = {"0", "1", "Off", "ON", "no ", " yes", "false", "true\r"};
    for (size_t i = 0; i < ISO_COUNT(kinds); i++)
        assert_int_equal(read_with("ISOHEAP_SEGMENT", kinds[i], ISO_SET_SEGMENT), i);
    for (size_t i = 0; i < ISO_COUNT(switches); i++)
        assert_int_equal(read_with("ISOHEAP_CHECK", switches[i], ISO_SET_CHECK), i % 2);
    assert_int_equal(read_with("ISOHEAP_HUGE_PAGES", "never", ISO_SET_HUGE_PAGES), ISO_HUGE_NEVER);
}

TEST(the_standards_flags_are_set_by_any_value)
{
    assert_int_equal(read_with("SHMEM_DEBUG", "", ISO_SET_DEBUG), 1);
    assert_int_equal(read_with("SMA_VERSION", "0", ISO_SET_VERSION), 1);
}

TEST(numbers_reach_their_limit_and_no_further)
{
    assert_int_equal(read_with("ISOHEAP_SEED", "18446744073709551615", ISO_SET_SEED), UINT64_MAX);
    assert_refused("ISOHEAP_SEED", "18446744073709551616", "ISOHEAP_SEED=18446744073709551616");
    assert_refused("ISOHEAP_SEED", "-1", "ISOHEAP_SEED=-1");
    assert_refused("ISOHEAP_SEED", "12x", "ISOHEAP_SEED=12x");
    assert_refused("ISOHEAP_PLACEMENT_ATTEMPTS", "100001", "from 0 to 100000");
    assert_int_equal(iso_settings[ISO_SET_PLACEMENT_ATTEMPTS].number, 100);
}

TEST(a_refusal_names_the_variable_the_value_and_the_remedy)
{
    assert_refused("ISOHEAP_SEGMENT", "memfdx", "give auto, memfd, posix, sysv, file or ucx");
    assert_refused("ISOHEAP_BATCH", "2", "ISOHEAP_BATCH=2: not a known value; give 0 or 1");
    assert_refused("SMA_SYMMETRIC_SIZE", "-1\r",
                   "SMA_SYMMETRIC_SIZE=-1: a size cannot be negative");
}

TEST(a_misspelt_variable_is_matched_with_the_nearest)
{
    char said[1024] = "";
    int ends[2];
    int saved = dup(STDERR_FILENO);
    setenv("ISOHEAP_SEGMNET", "posix", 1);
    setenv("ISOHEAP_SYMMETRIC_SIZE", "1G", 1);
    setenv("ISOHEAP_SEED", "1", 1);
    assert_int_equal(pipe(ends), 0);
    dup2(ends[1], STDERR_FILENO);
    iso_settings_warn_unknown();
    dup2(saved, STDERR_FILENO);
    close(ends[1]);
    assert_true(read(ends[0], said, sizeof said - 1) > 0);
    assert_contains(said, "ISOHEAP_SEGMNET is not a setting; the nearest is ISOHEAP_SEGMENT,");
    assert_contains(said, "the nearest is SHMEM_SYMMETRIC_SIZE,");
    assert_null(strstr(said, "ISOHEAP_SEED"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(unset_and_blank_variables_give_the_defaults, forget_environment),
        cmocka_unit_test_setup(the_standard_name_of_the_size_beats_the_older_ones,
                               forget_environment),
        cmocka_unit_test_setup(words_ignore_case_and_spaces, forget_environment),
        cmocka_unit_test_setup(the_standards_flags_are_set_by_any_value, forget_environment),
        cmocka_unit_test_setup(numbers_reach_their_limit_and_no_further, forget_environment),
        cmocka_unit_test_setup(a_refusal_names_the_variable_the_value_and_the_remedy,
                               forget_environment),
        cmocka_unit_test_setup(a_misspelt_variable_is_matched_with_the_nearest, forget_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
