#include "base/size.h"
#include "base/arith.h"
#include "tests/unit/unit.h"

static void assert_size(const char *text, size_t expected)
{
    size_t bytes = 1234;
    const char *fault = iso_size_parse(text, &bytes);
    if (fault || bytes != expected)
        fail_msg("\"%s\" gave %zu (%s), not %zu", text, bytes, fault ? fault : "ok", expected);
}

static void assert_refused(const char *text, const char *cause)
{
    size_t bytes = 1234;
    assert_contains(iso_size_parse(text, &bytes), cause);
    assert_int_equal(bytes, 1234);
}

TEST(spellings_of_one_size_agree)
{
    static const char *const spellings[] = {
        "201326592", "201326592B", "201326592 b", "201326592 Bytes", "196608k", "196608K",
        "192M",      "192m",       "192MB",       "192MiB",          "192 M",   ".1875G",
        "0.1875g",   "192.M",      "+192M",       "0192M",           "1.92e2M", "19200E-2M",
        "  192M ",   "\t192M\r\n", "192 MiB\r",
    };
    for (size_t i = 0; i < ISO_COUNT(spellings); i++)
        assert_size(spellings[i], 201326592);
}

TEST(the_examples_of_the_standard_hold)
{
    assert_size("20m", 20971520);
    assert_size("3.1M", 3250586);
    assert_size(".5m", 524288);
    assert_size("20kk", 20480);
    assert_size("2T", 2199023255552);
    assert_size("2.1e8", 210000000);
    assert_size("0", 0);
}

TEST(fractions_of_a_byte_round_up)
{
    assert_size("0.1", 1);
    assert_size("1e-999999999999999999999", 1);
    assert_size("1.00000000000000000000000000000000000001", 2);
    assert_size("1.00000000000000000000000000000000000000", 1);
    assert_size("0e999999999999999999999", 0);
}

TEST(the_largest_size_is_exact)
{
    assert_size("9223372036854775807", INT64_MAX);
    assert_refused("9223372036854775808", "too large");
    assert_refused("8388608T", "too large");
    assert_refused("1e999999999999999999999", "too large");
}

TEST(nonsense_is_refused_with_its_cause)
{
    static const char *const not_numbers[] = {"", " ", "lots", "nan", "inf", ".", "M", "e5", "++1"};
    for (size_t i = 0; i < ISO_COUNT(not_numbers); i++)
        assert_refused(not_numbers[i], "number");
    static const char *const bad_units[] = {"0x100", "1P", "1e", "1.2.3", "1 000", "1_000", "5%"};
    for (size_t i = 0; i < ISO_COUNT(bad_units); i++)
        assert_refused(bad_units[i], "unit");
    assert_refused("-1", "negative");
    assert_refused("1,5G", "comma");
    assert_refused("1,000,000", "comma");
}

TEST(sizes_print_in_the_largest_unit_and_round_down)
{
    assert_string_equal(iso_size_format(0).chars, "0 bytes");
    assert_string_equal(iso_size_format(1023).chars, "1023 bytes");
    assert_string_equal(iso_size_format(1024).chars, "1 KiB");
    assert_string_equal(iso_size_format(1536 * ISO_MIB).chars, "1.5 GiB");
    assert_string_equal(iso_size_format(ISO_GIB - 1).chars, "1023.9 MiB");
    assert_string_equal(iso_size_format(SIZE_MAX).chars, "15.9 EiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_one_size_agree),
        cmocka_unit_test(the_examples_of_the_standard_hold),
        cmocka_unit_test(fractions_of_a_byte_round_up),
        cmocka_unit_test(the_largest_size_is_exact),
        cmocka_unit_test(nonsense_is_refused_with_its_cause),
        cmocka_unit_test(sizes_print_in_the_largest_unit_and_round_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
