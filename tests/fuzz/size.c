/* The input is a size. A regular expression decides whether it is valid, and long multiplication on
 * its decimal digits what it is worth. */
#include "base/size.h"

#include <regex.h>
#include <stdbool.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tests/unit/require.h"

#define SPACES "[ \t\r\n\v\f]*"
#define GRAMMAR                                                                                    \
    "^" SPACES "[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?" SPACES                            \
    "(([kmgt]).*|(b|bytes?)?" SPACES ")$"

enum {
    MANTISSA = 1,
    EXPONENT = 2,
    UNIT = 4,
    GROUPS
};
enum {
    LONGEST = 100,
    CARRY_ROOM = 13,
    EXACT_DIGITS = 25
};

struct number {
    char digits[CARRY_ROOM + LONGEST];
    long count;
    long point; /* how many digits come before it */
};

static struct number read_number(const char *text, const regmatch_t *groups)
{
    struct number number = {.count = CARRY_ROOM, .point = -1};
    for (regoff_t at = groups[MANTISSA].rm_so; at < groups[MANTISSA].rm_eo; at++) {
        if (text[at] == '.')
            number.point = number.count;
        else
            number.digits[number.count++] = (char)(text[at] - '0');
    }
    if (number.point < 0)
        number.point = number.count;
    if (groups[EXPONENT].rm_so >= 0) {
        long exponent = strtol(text + groups[EXPONENT].rm_so + 1, NULL, 10);
        number.point += exponent > 200 ? 200 : exponent < -200 ? -200 : exponent;
    }
    return number;
}

static void times_1024(struct number *number)
{
    int carry = 0;
    for (long i = number->count; i-- > 0; carry /= 10) {
        carry += number->digits[i] * 1024;
        number->digits[i] = (char)(carry % 10);
    }
}

/* Or a value above INT64_MAX. */
static uint64_t ceiling(const struct number *number)
{
    uint64_t value = 0;
    bool fraction = false;
    for (long i = 0; i < number->point || i < number->count; i++) {
        unsigned digit = i < number->count ? (unsigned)number->digits[i] : 0;
        if (i >= number->point)
            fraction |= digit != 0;
        else if (value > INT64_MAX / 10)
            return UINT64_MAX;
        else
            value = value * 10 + digit;
    }
    return value + fraction;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static regex_t grammar;
    if (grammar.re_nsub == 0)
        REQUIRE(regcomp(&grammar, GRAMMAR, REG_EXTENDED | REG_ICASE) == 0);
    char *text = strndup((const char *)data, size < LONGEST ? size : LONGEST);
    REQUIRE(text);

    regmatch_t groups[GROUPS];
    uint64_t expected = UINT64_MAX;
    unsigned excess = 0;
    if (regexec(&grammar, text, GROUPS, groups, 0) == 0) {
        static const char units[] = "kmgt";
        struct number number = read_number(text, groups);
        if (groups[UNIT].rm_so >= 0)
            for (long i = strchr(units, text[groups[UNIT].rm_so] | 0x20) - units; i >= 0; i--)
                times_1024(&number);
        expected = ceiling(&number);
        excess = number.count - CARRY_ROOM > EXACT_DIGITS; /* further digits are rounded up */
    }

    size_t bytes = 0;
    if (iso_size_parse(text, &bytes) == NULL)
        REQUIRE(bytes <= INT64_MAX && bytes >= expected && bytes <= expected + excess);
    else
        REQUIRE(bytes == 0 && expected > (uint64_t)INT64_MAX - excess);
    free(text);
    return 0;
}
