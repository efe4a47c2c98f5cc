#include "runtime/inspect/profile/json.h"

#include <string.h>

/* The length of the well-formed UTF-8 sequence of several bytes that starts the text, or 0. */
static size_t multibyte_length(const unsigned char *text)
{
    unsigned lead = text[0];
    size_t length = lead < 0xc2 || lead > 0xf4 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < length; i++, low = 0x80, high = 0xbf)
        if (text[i] < low || text[i] > high)
            return 0;
    return length;
}

void iso_json_string(FILE *out, const char *string)
{
    fputc('"', out);
    for (const unsigned char *text = (const unsigned char *)string; *text;) {
        size_t length = multibyte_length(text);
        if (length > 0)
            fwrite(text, 1, length, out);
        else if (*text < ' ' || *text > '~' || strchr("\"\\<>&'", *text))
            fprintf(out, "\\u%04x", *text > 0x7f ? 0xfffdU : *text);
        else
            fputc(*text, out);
        text += length > 0 ? length : 1;
    }
    fputc('"', out);
}
