/* Sizes in bytes as people write and read them. Neither function depends on the locale. */
#ifndef ISO_SIZE_H
#define ISO_SIZE_H

#include <stddef.h>

/* Takes a decimal number with optional fraction and exponent, then k, m, g or t in either case,
 * after which the standard ignores everything. Rounds up. Returns NULL, or why the text is bad. */
const char *iso_size_parse(const char *text, size_t *bytes);

struct iso_size_text {
    char chars[24];
};

/* "512 bytes", "192 MiB", "11.7 GiB" */
struct iso_size_text iso_size_format(size_t bytes);

#endif
