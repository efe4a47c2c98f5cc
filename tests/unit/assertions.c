/* ISO_ASSERT, as a debug build has it. */
#undef NDEBUG

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/assert.h"
#include "unit.h"

static const int asserting_line = __LINE__ + 3;
static void assert_below_three(int value)
{
    ISO_ASSERT(value < 3);
}

TEST(a_false_condition_is_printed_with_its_place_and_aborts)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(ends[1], STDERR_FILENO);
        assert_below_three(3);
        _exit(0);
    }
    close(ends[1]);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);

    char printed[512] = "";
    char expected[128];
    assert_true(read(ends[0], printed, sizeof printed - 1) > 0);
    close(ends[0]);
    snprintf(expected, sizeof expected, "assertions.c:%d: assertion failed: value < 3",
             asserting_line);
    assert_contains(printed, expected);
}

TEST(a_true_condition_is_evaluated_once)
{
    int count = 0;
    ISO_ASSERT(++count > 0);
    assert_int_equal(count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_false_condition_is_printed_with_its_place_and_aborts),
        cmocka_unit_test(a_true_condition_is_evaluated_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
