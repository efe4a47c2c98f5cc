#include "runtime/inspect/profile/sites.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/os.h"
#include "base/symbols.h"
#include "runtime/inspect/profile/json.h"

#define MOST_SITES 1024

/* Advice is for a site that takes this part of the job's time, in at least so many calls a PE. */
#define NOTABLE_SHARE 20
#define MANY_CALLS 100

struct site {
    struct iso_site_counts counts;
    int pes;
    /* Of a line that a compiler has copied, these are the costliest copy's. */
    int least_waiting_pe;
    uint64_t least_waiting;
    uint64_t mean_waiting;
    size_t place;
    int index; /* in the JSON; several share one if a compiler has copied their line */
};

struct iso_job_sites {
    size_t count;
    struct site sites[MOST_SITES];
    struct iso_call_site places[MOST_SITES];
    size_t line_count;
    struct site lines[MOST_SITES];
};

struct iso_job_sites *iso_job_sites_create(void)
{
    return calloc(1, sizeof(struct iso_job_sites));
}

void iso_job_sites_destroy(struct iso_job_sites *sites)
{
    free(sites);
}

static size_t find(const struct iso_job_sites *all, uint64_t caller, unsigned routine)
{
    size_t i = 0;
    while (i < all->count &&
           (all->sites[i].counts.caller != caller || all->sites[i].counts.routine != routine))
        i++;
    return i;
}

static void merge(struct site *into, const struct site *from)
{
    iso_site_counts_add(&into->counts, &from->counts);
    if (from->least_waiting < into->least_waiting) {
        into->least_waiting = from->least_waiting;
        into->least_waiting_pe = from->least_waiting_pe;
    }
}

void iso_job_sites_add(struct iso_job_sites *all, int pe, const struct iso_counts *counts)
{
    for (size_t i = 0; i < counts->site_count; i++) {
        struct site site = {counts->sites[i], 1, pe, counts->sites[i].waiting};
        size_t at = find(all, site.counts.caller, site.counts.routine);
        if (at < all->count) {
            merge(&all->sites[at], &site);
            all->sites[at].pes++;
        } else if (all->count < MOST_SITES) {
            all->sites[all->count++] = site;
        }
    }
}

static int costliest_first(const void *left, const void *right)
{
    uint64_t a = iso_site_total(&((const struct site *)left)->counts).time;
    uint64_t b = iso_site_total(&((const struct site *)right)->counts).time;
    return (a < b) - (a > b);
}

static bool share_a_line(const struct iso_job_sites *all, size_t a, size_t b)
{
    return all->sites[a].counts.routine == all->sites[b].counts.routine &&
           all->places[a].line > 0 && all->places[a].line == all->places[b].line &&
           strcmp(all->places[a].file, all->places[b].file) == 0;
}

/* The count of lines if the site is not among them. */
static size_t line_of(const struct iso_job_sites *all, size_t site)
{
    size_t line = 0;
    while (line < all->line_count && all->lines[line].place != site &&
           !share_a_line(all, all->lines[line].place, site))
        line++;
    return line;
}

void iso_job_sites_resolve(struct iso_job_sites *all)
{
    const void *callers[MOST_SITES];
    qsort(all->sites, all->count, sizeof *all->sites, costliest_first);
    for (size_t i = 0; i < all->count; i++)
        callers[i] = iso_address_import(all->sites[i].counts.caller);
    iso_call_sites_find(callers, all->count, all->places);
    for (size_t i = 0; i < all->count; i++) {
        struct site *site = &all->sites[i];
        site->place = i;
        site->mean_waiting = site->counts.waiting / (uint64_t)site->pes;
        size_t line = line_of(all, i);
        if (line < all->line_count)
            iso_site_counts_add(&all->lines[line].counts, &site->counts);
        else
            all->lines[all->line_count++] = *site;
    }
    qsort(all->lines, all->line_count, sizeof *all->lines, costliest_first);
    for (size_t i = 0; i < all->count; i++)
        all->sites[i].index = (int)line_of(all, i);
}

int iso_job_sites_index(const struct iso_job_sites *all, uint64_t caller, unsigned routine)
{
    size_t at = find(all, caller, routine);
    return at < all->count ? all->sites[at].index : -1;
}

static void write_counts(FILE *out, struct iso_call_counts counts)
{
    fprintf(out, "\"calls\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"time_ns\": %" PRIu64,
            counts.calls, counts.bytes, counts.time);
}

static void write_site(FILE *out, const struct iso_site_counts *site,
                       const struct iso_call_site *place)
{
    fprintf(out, "{\"routine\": \"%s\", \"function\": ", iso_routine_name(site->routine));
    iso_json_string(out, place->function);
    fputs(", \"file\": ", out);
    iso_json_string(out, place->file);
    fprintf(out, ", \"line\": %d, \"module\": ", place->line);
    iso_json_string(out, place->module);
    fprintf(out, ", \"offset\": %zu, ", (size_t)place->offset);
    write_counts(out, iso_site_total(site));
    fprintf(out, ", \"waiting_ns\": %" PRIu64 ", \"on_node\": {", site->waiting);
    write_counts(out, site->by_reach[ISO_REACH_NODE]);
    fputs("}, \"remote\": {", out);
    write_counts(out, site->by_reach[ISO_REACH_REMOTE]);
    fputs("}}", out);
}

/* Returns the pattern's name, or NULL. */
static const char *advise(const struct site *site, struct iso_text *text)
{
    struct iso_call_counts all = iso_site_total(&site->counts);
    struct iso_call_counts remote = site->counts.by_reach[ISO_REACH_REMOTE];
    uint64_t many = MANY_CALLS * (uint64_t)site->pes;
    bool mostly_waits = site->counts.waiting > all.time / 2;
    if (site->counts.habit == ISO_HABIT_ROUND_TRIP && remote.calls >= many &&
        remote.bytes / remote.calls < 16 * ISO_KIB) {
        iso_text_add(
            text,
            "%" PRIu64
            " blocking remote calls each wait for a round trip. If the loop's iterations are "
            "independent, run it with shmemx_forall. Or issue many with the _nbi form and call "
            "shmem_quiet once, or send the work to the data with an active message.",
            remote.calls);
        return "blocking-remote";
    }
    if (site->counts.habit == ISO_HABIT_QUIET && all.calls >= many && mostly_waits) {
        iso_text_add(
            text,
            "%" PRIu64 " quiets each wait for the network. Call shmem_quiet once after the "
            "loop, or use shmem_fence or a put with a signal where only the order matters.",
            all.calls);
        return "frequent-quiet";
    }
    if (site->counts.habit == ISO_HABIT_LOCK && all.calls >= many && mostly_waits) {
        iso_text_add(text, "PEs mostly wait for this lock. Hold it for less time, split it into "
                           "several, or use an atomic in its place.");
        return "contended-lock";
    }
    if (site->counts.habit == ISO_HABIT_COLLECTIVE && mostly_waits &&
        site->least_waiting < site->mean_waiting / 4) {
        iso_text_add(
            text,
            "The others wait here for PE %d, which comes late. Spread the work before this "
            "call more evenly, or overlap it with a non-blocking collective.",
            site->least_waiting_pe);
        return "imbalance";
    }
    return NULL;
}

void iso_job_sites_write(FILE *out, const struct iso_job_sites *all, uint64_t elapsed)
{
    fputs("\"sites\": [", out);
    for (size_t i = 0; i < all->line_count; i++) {
        fputs(i > 0 ? ",\n " : "\n ", out);
        write_site(out, &all->lines[i].counts, &all->places[all->lines[i].place]);
    }
    fputs("],\n\"advice\": [", out);
    const char *separator = "";
    for (size_t i = 0; i < all->line_count; i++) {
        const struct site *site = &all->lines[i];
        uint64_t each = iso_site_total(&site->counts).time / (uint64_t)site->pes;
        struct iso_text text = {0};
        const char *pattern =
            each >= iso_max(elapsed / NOTABLE_SHARE, ISO_MS) ? advise(site, &text) : NULL;
        if (!pattern)
            continue;
        fprintf(out, "%s\n {\"site\": %zu, \"pattern\": \"%s\", \"text\": \"%s\"}", separator, i,
                pattern, text.chars);
        separator = ",";
    }
    fputs("],\n", out);
}
