#include "runtime/boot/pmi/mapping.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 16

struct reader {
    const char *next;
    long *nodes;
    long count;
    long size;
};

static bool take(struct reader *reader, const char *text)
{
    bool is_next = strncmp(reader->next, text, strlen(text)) == 0;
    reader->next += is_next ? strlen(text) : 0;
    return is_next;
}

static bool take_number(struct reader *reader, long *number)
{
    char *end;
    if (!isdigit((unsigned char)*reader->next))
        return false;
    *number = strtol(reader->next, &end, 10);
    reader->next = end;
    return *number <= INT_MAX;
}

static bool take_block(struct reader *reader)
{
    long first;
    long nodes = 1;
    long each = 1;
    bool is_bare = !take(reader, "(");
    if (!take_number(reader, &first) ||
        !(is_bare || (take(reader, ",") && take_number(reader, &nodes) && take(reader, ",") &&
                      take_number(reader, &each) && take(reader, ")"))))
        return false;
    for (long i = 0; i < nodes * each && reader->count < reader->size; i++)
        reader->nodes[reader->count++] = first + i / each;
    return true;
}

/* Makes what has been read since `start` come so many times. */
static void repeat(struct reader *reader, long start, long times)
{
    long length = reader->count - start;
    for (long i = length; i < length * times && reader->count < reader->size; i++)
        reader->nodes[reader->count++] = reader->nodes[start + i - length];
}

bool iso_pmi_read_mapping(const char *text, int size, long *nodes)
{
    struct reader reader = {.next = text, .size = size};
    reader.nodes = nodes;
    long starts[MAX_DEPTH];
    int depth = 0;
    if (!take(&reader, "(vector,"))
        return false;
    do {
        while (depth < MAX_DEPTH && take(&reader, "["))
            starts[depth++] = reader.count;
        if (!take_block(&reader))
            return false;
        for (long times; depth > 0 && take(&reader, "]x");) {
            if (!take_number(&reader, &times) || times == 0)
                return false;
            repeat(&reader, starts[--depth], times);
        }
    } while (take(&reader, ","));
    repeat(&reader, 0, size);
    return depth == 0 && take(&reader, ")") && reader.count == size;
}
