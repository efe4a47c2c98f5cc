/* The one part of writing JSON that takes more than fprintf. */
#ifndef ISO_JSON_H
#define ISO_JSON_H

#include <stdio.h>

/* With quotes. Each byte that is not valid UTF-8 becomes U+FFFD, and nothing that is special in
 * HTML is left as it is. */
void iso_json_string(FILE *out, const char *string);

#endif
