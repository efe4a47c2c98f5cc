/* Writes the profile as JSON, alone or inside the page that draws it. docs/profiling.md gives the
 * format. Times are whole nanoseconds, which no locale can misprint. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/os.h"
#include "runtime/comm/rma.h"
#include "runtime/inspect/profile/json.h"
#include "runtime/inspect/profile/sites.h"

#define FORMAT_VERSION 1

/* The timeline has the longest intervals of so many PEs, spread evenly over the job. */
#define TIMELINE_PES 256
#define TIMELINE_INTERVALS 16384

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
    struct pe_totals {
        uint64_t calls;
        uint64_t time_in_library;
        uint64_t time_waiting;
    } * pes;
    struct iso_job_sites *sites;
    size_t interval_count;
    struct iso_interval intervals[TIMELINE_INTERVALS];
    int interval_pes[TIMELINE_INTERVALS];
};

static void write_command(FILE *out)
{
    FILE *words = fopen("/proc/self/cmdline", "re");
    char *word = NULL;
    size_t room = 0;
    fputs("\"command\": [", out);
    for (int count = 0; words && getdelim(&word, &room, '\0', words) > 0; count++) {
        fputs(count > 0 ? ", " : "", out);
        iso_json_string(out, word);
    }
    fputs("],\n", out);
    free(word);
    if (words)
        fclose(words);
}

static void gather_intervals(struct totals *totals, int pe, struct iso_place counts)
{
    int stride = (iso_facts->n_pes + TIMELINE_PES - 1) / TIMELINE_PES;
    size_t shown = (size_t)(iso_facts->n_pes + stride - 1) / (size_t)stride;
    size_t count = iso_min(totals->one.interval_count, TIMELINE_INTERVALS / shown);
    if (pe % stride != 0 || count == 0)
        return;
    iso_get(iso_default_context(), pe, totals->intervals + totals->interval_count,
            iso_place_plus(counts, offsetof(struct iso_counts, intervals)),
            count * sizeof *totals->intervals, 0);
    while (count-- > 0)
        totals->interval_pes[totals->interval_count++] = pe;
}

static void gather(struct totals *totals, int pe, struct iso_place counts)
{
    const struct iso_counts *one = &totals->one;
    iso_get(iso_default_context(), pe, &totals->one, counts, offsetof(struct iso_counts, intervals),
            0);
    if (!one->complete) /* it was stopped as the job ended */
        return;
    totals->pes[pe] = (struct pe_totals){0, one->time_in_library, one->time_waiting};
    for (size_t i = 0; i < ISO_ROUTINE_LIMIT; i++) {
        totals->pes[pe].calls += one->routines[i].calls;
        iso_call_counts_add(&totals->all.routines[i], one->routines[i]);
        if (one->routines[i].time > totals->longest[i].time)
            totals->longest[i] = (struct maximum){one->routines[i].time, pe};
    }
    for (size_t i = 0; i < ISO_COUNT(one->sizes); i++)
        totals->all.sizes[i] += one->sizes[i];
    for (size_t i = 0; i < ISO_TRAFFIC_GROUPS; i++)
        totals->traffic[pe / iso_traffic_group_size()][i] += one->traffic[i];
    iso_counters_add(&totals->all.network, &one->network);
    iso_job_sites_add(totals->sites, pe, one);
    gather_intervals(totals, pe, counts);
}

/* In the Chrome trace format, whose times are microseconds. */
static void write_timeline(FILE *out, const struct totals *totals)
{
    fputs("\"traceEvents\": [", out);
    for (size_t i = 0; i < totals->interval_count; i++) {
        const struct iso_interval *interval = &totals->intervals[i];
        int pe = totals->interval_pes[i];
        fputs(i > 0 ? "," : "", out);
        if (i == 0 || pe != totals->interval_pes[i - 1])
            fprintf(
                out,
                "\n {\"ph\": \"M\", \"name\": \"process_name\", \"pid\": %d, \"args\": {\"name\": "
                "\"PE %d\"}},",
                pe, pe);
        uint64_t start = interval->start / ISO_US;
        fprintf(out,
                "\n {\"ph\": \"X\", \"name\": \"%s\", \"pid\": %d, \"tid\": %u, \"ts\": %" PRIu64
                ", \"dur\": %" PRIu64 ", \"args\": {\"site\": %d}}",
                iso_routine_name(interval->routine), pe, interval->thread, start,
                (interval->start + interval->length) / ISO_US - start,
                iso_job_sites_index(totals->sites, interval->caller, interval->routine));
    }
    fputs("],\n", out);
}

static void write_pes(FILE *out, const struct totals *totals)
{
    fputs("\"pes\": [", out);
    for (int pe = 0; pe < iso_facts->n_pes; pe++) {
        const struct pe_totals *one = &totals->pes[pe];
        fprintf(out,
                "%s\n {\"pe\": %d, \"host\": %d, \"calls\": %" PRIu64 ", \"library_ns\": %" PRIu64
                ", \"waiting_ns\": %" PRIu64 "}",
                pe > 0 ? "," : "", pe, iso_facts->pes[pe].host, one->calls, one->time_in_library,
                one->time_waiting);
    }
    fputs("],\n", out);
}

static void write_routines(FILE *out, const struct totals *totals)
{
    const char *separator = "";
    fputs("\"routines\": [", out);
    for (unsigned i = 0; i < ISO_ROUTINE_LIMIT; i++) {
        const struct iso_call_counts *counts = &totals->all.routines[i];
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

static void write_network(FILE *out, const struct iso_counters *network)
{
    for (int i = 0; i < ISO_COUNTERS; i++)
        fprintf(out, "%s\"%s\": %" PRIu64,
                i == 0             ? "\"network\": {\"batches\": {"
                : i == ISO_REASONS ? "},\n "
                                   : ", ",
                iso_counter_names[i], network->of[i]);
    fputs("},\n", out);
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

static void write_report(FILE *out, const struct totals *totals, bool as_page,
                         const struct iso_job_summary *summary)
{
    const char *mark = strstr(iso_profile_page, DATA_MARK);
    if (as_page)
        fwrite(iso_profile_page, 1, (size_t)(mark - iso_profile_page), out);

    fputc('{', out);
    write_timeline(out,
                   totals); /* first, as viewers of traces stop at a key that they do not know */
    fprintf(out, "\"format\": %d,\n\"library\": \"%s\",\n", FORMAT_VERSION, SHMEM_VENDOR_STRING);
    write_command(out);
    fprintf(out, "\"n_pes\": %d,\n\"elapsed_ns\": %" PRIu64 ",\n", iso_facts->n_pes,
            summary->elapsed);
    fprintf(out, "\"heap\": {\"capacity\": %zu, \"high_water\": %zu},\n", summary->heap_capacity,
            summary->heap_high_water);
    write_pes(out, totals);
    iso_job_sites_write(out, totals->sites, summary->elapsed);
    write_routines(out, totals);
    write_sizes(out, &totals->all);
    write_network(out, &totals->all.network);
    write_traffic(out, totals);
    fputs("}\n", out);

    if (as_page)
        fputs(mark + strlen(DATA_MARK), out);
}

iso_status iso_report_write(FILE *out, struct iso_place counts, bool as_page,
                            const struct iso_job_summary *summary)
{
    struct totals *totals = calloc(1, sizeof *totals);
    if (!totals)
        return iso_fail("malloc has no memory for the totals");
    totals->pes = calloc((size_t)iso_facts->n_pes, sizeof *totals->pes);
    totals->sites = iso_job_sites_create();
    bool has_memory = totals->pes && totals->sites;
    if (has_memory) {
        for (int pe = 0; pe < iso_facts->n_pes; pe++)
            if (iso_mapped(pe, counts) ||
                (summary->reaches_other_nodes && iso_now() < summary->deadline))
                gather(totals, pe, counts);
        iso_job_sites_resolve(totals->sites);
        write_report(out, totals, as_page, summary);
    }
    iso_job_sites_destroy(totals->sites);
    free(totals->pes);
    free(totals);
    return has_memory ? ISO_OK : iso_fail("malloc has no memory for the totals");
}
