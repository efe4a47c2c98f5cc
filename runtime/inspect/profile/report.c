/* Writes the profile as JSON, alone or inside the page that draws it. docs/profiling.md gives the
 * format. Times are whole nanoseconds, which no locale can misprint. */
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/comm/rma.h"
#include "runtime/inspect/profile/counts.h"

#define FORMAT_VERSION 1
#define DATA_MARK "/*PROFILE*/"

extern const char iso_profile_page[] ISO_HIDDEN; /* page.html */

struct maximum {
    uint64_t time;
    int pe;
};

struct totals {
    struct iso_counts one; /* of the PE in hand */
    struct iso_counts all;
    struct maximum longest[ISO_ROUTINE_LIMIT]; /* the PE that spent the most time in each */
    uint64_t traffic[ISO_TRAFFIC_GROUPS][ISO_TRAFFIC_GROUPS];
};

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

static void write_string(FILE *out, const char *string)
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

static void write_command(FILE *out)
{
    FILE *words = fopen("/proc/self/cmdline", "re");
    char *word = NULL;
    size_t room = 0;
    fputs("\"command\": [", out);
    for (int count = 0; words && getdelim(&word, &room, '\0', words) > 0; count++) {
        fputs(count > 0 ? ", " : "", out);
        write_string(out, word);
    }
    fputs("],\n", out);
    free(word);
    if (words)
        fclose(words);
}

static void gather_and_write_pes(FILE *out, struct iso_place counts, struct totals *totals)
{
    const struct iso_counts *one = &totals->one;
    fputs("\"pes\": [", out);
    for (int pe = 0; pe < iso_facts->n_pes; pe++) {
        iso_get(iso_default_context(), pe, &totals->one, counts, sizeof totals->one, 0);
        uint64_t calls = 0;
        for (size_t i = 0; i < ISO_ROUTINE_LIMIT; i++) {
            calls += one->routines[i].calls;
            totals->all.routines[i].calls += one->routines[i].calls;
            totals->all.routines[i].bytes += one->routines[i].bytes;
            totals->all.routines[i].time += one->routines[i].time;
            if (one->routines[i].time > totals->longest[i].time)
                totals->longest[i] = (struct maximum){one->routines[i].time, pe};
        }
        for (size_t i = 0; i < ISO_COUNT(one->sizes); i++)
            totals->all.sizes[i] += one->sizes[i];
        for (size_t i = 0; i < ISO_TRAFFIC_GROUPS; i++)
            totals->traffic[pe / iso_traffic_group_size()][i] += one->traffic[i];
        fprintf(out,
                "%s\n {\"pe\": %d, \"host\": %d, \"calls\": %" PRIu64 ", \"library_ns\": %" PRIu64
                ", \"waiting_ns\": %" PRIu64 "}",
                pe > 0 ? "," : "", pe, iso_facts->pes[pe].host, calls, one->time_in_library,
                one->time_waiting);
    }
    fputs("],\n", out);
}

static void write_routines(FILE *out, const struct totals *totals)
{
    const char *separator = "";
    fputs("\"routines\": [", out);
    for (unsigned i = 0; i < ISO_ROUTINE_LIMIT; i++) {
        const struct iso_routine_counts *counts = &totals->all.routines[i];
        if (counts->calls == 0)
            continue;
        fprintf(out,
                "%s\n {\"name\": \"%s\", \"calls\": %" PRIu64 ", \"bytes\": %" PRIu64
                ", \"time_ns\": %" PRIu64 ", \"max_time_ns\": %" PRIu64 ", \"max_pe\": %d}",
                separator, iso_routine_name(i), counts->calls, counts->bytes, counts->time,
                totals->longest[i].time, totals->longest[i].pe);
        separator = ",";
    }
    fputs("],\n", out);
}

static void write_sizes(FILE *out, const struct iso_counts *all)
{
    const char *separator = "";
    fputs("\"message_sizes\": [", out);
    for (unsigned bits = 0; bits < ISO_COUNT(all->sizes); bits++) {
        uint64_t least = bits > 0 ? (uint64_t)1 << (bits - 1) : 0;
        if (all->sizes[bits] == 0)
            continue;
        fprintf(out, "%s\n {\"from\": %" PRIu64 ", \"to\": %" PRIu64 ", \"count\": %" PRIu64 "}",
                separator, least, least > 0 ? 2 * least - 1 : 0, all->sizes[bits]);
        separator = ",";
    }
    fputs("],\n", out);
}

static void write_traffic(FILE *out, const struct totals *totals)
{
    int size = iso_traffic_group_size();
    int groups = (iso_facts->n_pes + size - 1) / size;
    fprintf(out, "\"traffic\": {\"group_size\": %d, \"bytes\": [", size);
    for (int origin = 0; origin < groups; origin++) {
        fputs(origin > 0 ? ",\n [" : "\n [", out);
        for (int target = 0; target < groups; target++)
            fprintf(out, "%s%" PRIu64, target > 0 ? "," : "", totals->traffic[origin][target]);
        fputc(']', out);
    }
    fputs("]}\n", out);
}

iso_status iso_report_write(FILE *out, struct iso_place counts, bool as_page,
                            const struct iso_job_summary *summary)
{
    struct totals *totals = calloc(1, sizeof *totals);
    if (!totals)
        return iso_fail("malloc has no memory for the totals");
    const char *mark = strstr(iso_profile_page, DATA_MARK);
    if (as_page)
        fwrite(iso_profile_page, 1, (size_t)(mark - iso_profile_page), out);

    fprintf(out, "{\"format\": %d,\n\"library\": \"%s\",\n", FORMAT_VERSION, SHMEM_VENDOR_STRING);
    write_command(out);
    fprintf(out, "\"n_pes\": %d,\n\"elapsed_ns\": %" PRIu64 ",\n", iso_facts->n_pes,
            summary->elapsed);
    fprintf(out, "\"heap\": {\"capacity\": %zu, \"high_water\": %zu},\n", summary->heap_capacity,
            summary->heap_high_water);
    gather_and_write_pes(out, counts, totals);
    write_routines(out, totals);
    write_sizes(out, &totals->all);
    write_traffic(out, totals);
    fputs("}\n", out);

    if (as_page)
        fputs(mark + strlen(DATA_MARK), out);
    free(totals);
    return ISO_OK;
}
