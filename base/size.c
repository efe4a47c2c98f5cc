#include "base/size.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

__extension__ typedef unsigned __int128 wide;

#define SPACES " \t\r\n\v\f"

/* digits * 10^exponent. The digits stay below 10^25, which leaves room to multiply by 2^40. */
struct decimal {
    wide digits;
    long exponent;
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Returns the end of the digits and point, or NULL if there is no digit. */
static const char *read_mantissa(const char *text, struct decimal *number)
{
    const wide full = (wide)1000000000000U * 1000000000000U;
    bool in_fraction = false;
    bool seen_digit = false;
    bool dropped = false;
    for (; is_digit(*text) || (*text == '.' && !in_fraction); text++) {
        if (*text == '.') {
            in_fraction = true;
            continue;
        }
        seen_digit = true;
        if (number->digits < full) {
            number->digits = number->digits * 10 + (unsigned)(*text - '0');
            number->exponent -= in_fraction;
        } else {
            dropped |= *text != '0';
            number->exponent += !in_fraction;
        }
    }
    number->digits += dropped; /* never less than was asked for */
    return seen_digit ? text : NULL;
}

static const char *read_exponent(const char *text, struct decimal *number)
{
    if (*text != 'e' && *text != 'E')
        return text;
    const char *digit = text + 1 + (text[1] == '+' || text[1] == '-');
    if (!is_digit(*digit))
        return text;
    long exponent = 0;
    for (; is_digit(*digit); digit++)
        if (exponent < INT32_MAX)
            exponent = exponent * 10 + (*digit - '0');
    number->exponent += text[1] == '-' ? -exponent : exponent;
    return digit;
}

static bool read_unit(const char *text, unsigned *shift)
{
    static const char units[] = "kKmMgGtT";
    const char *unit = *text ? strchr(units, *text) : NULL;
    if (unit) {
        *shift = 10 * (1 + (unsigned)(unit - units) / 2);
        return true;
    }
    *shift = 0;
    /* The heap's own messages say "bytes", so that can be pasted back. */
    size_t matched = 0;
    while (matched < 5 && (text[matched] | 0x20) == "bytes"[matched])
        matched++;
    text += matched >= 4 ? matched : matched > 0;
    return text[strspn(text, SPACES)] == '\0';
}

const char *iso_size_parse(const char *text, size_t *bytes)
{
    struct decimal number = {0, 0};
    unsigned shift;

    text += strspn(text, SPACES);
    if (*text == '-')
        return "a size cannot be negative";
    text = read_mantissa(text + (*text == '+'), &number);
    if (!text)
        return "it does not start with a number";
    if (*text == ',')
        return "a comma is ambiguous, so use a point for fractions and nothing between thousands";
    text = read_exponent(text, &number);
    if (!read_unit(text + strspn(text, SPACES), &shift))
        return "the unit must be K, M, G or T";

    wide value = number.digits << shift;
    for (; number.exponent < 0 && value > 1; number.exponent++)
        value = (value + 9) / 10;
    for (; number.exponent > 0 && value != 0 && value <= INT64_MAX; number.exponent--)
        value *= 10;
    if (value > INT64_MAX)
        return "it is too large for any address space";
    *bytes = (size_t)value;
    return NULL;
}

struct iso_size_text iso_size_format(size_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    unsigned unit = 0;
    while (bytes >> (10 * unit) >= 1024)
        unit++;
    unsigned tenths = (unsigned)(((wide)bytes * 10) >> (10 * unit));
    struct iso_size_text text;
    if (tenths % 10)
        snprintf(text.chars, sizeof text.chars, "%u.%u %s", tenths / 10, tenths % 10, units[unit]);
    else
        snprintf(text.chars, sizeof text.chars, "%u %s", tenths / 10, units[unit]);
    return text;
}
