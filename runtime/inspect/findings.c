#include "runtime/inspect/findings.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/callers.h"
#include "base/os.h"
#include "base/settings.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/rma.h"
#include "runtime/events/events.h"

#define PLACES 4096 /* that are remembered; findings at later ones may be repeated */
#define PROBES 32
#define MEETING_TIME (2 * ISO_SECOND)

struct totals {
    uint32_t errors[ISO_FINDING_KINDS];
    uint32_t warnings;
    uint32_t suppressed;
};

/* PE 0's serves the job. */
struct record {
    uint32_t all_errors;
    uint32_t arrivals;
    struct totals totals;
    uint64_t printed[PLACES];
};

static struct {
    int users;
    int users_ended;
    bool exiting; /* the job has its status, so an error can no longer end it */
    uint32_t meetings;
    struct iso_place record;
    uint64_t handled[PLACES];
} findings;

#define RECORD(member) iso_place_plus(findings.record, offsetof(struct record, member))

iso_status iso_findings_open(void)
{
    if (findings.users++ > 0)
        return ISO_OK;
    findings.users_ended = 0;
    findings.meetings = 0;
    findings.exiting = false;
    findings.record = iso_arena_reserve(sizeof(struct record));
    const struct iso_setting_value *file = &iso_settings[ISO_SET_CHECK_SUPPRESSIONS];
    return file->number ? iso_suppressions_read(file->text) : ISO_OK;
}

void iso_findings_close(void)
{
    ISO_ASSERT(findings.users > 0);
    if (--findings.users == 0)
        iso_suppressions_forget();
}

static uint32_t add_on_pe_0(struct iso_place word, uint32_t amount)
{
    return iso_fetch32(iso_default_context(), 0, word, ISO_ATOMIC_ADD, amount, 0);
}

/* The order of the two places does not matter. Never 0. */
static uint64_t key_of(const struct iso_finding *finding, uint64_t first, uint64_t second)
{
    uint64_t class = (uint64_t)finding->kind << 2 | finding->severity;
    return iso_mix(iso_mix(first) + iso_mix(second) + class) | 1;
}

static uint64_t local_key_of(const struct iso_finding *finding)
{
    return key_of(finding, (uintptr_t)finding->places[0], (uintptr_t)finding->places[1]);
}

static bool was_handled(uint64_t key, bool mark)
{
    for (uint64_t i = key >> 1, end = i + PROBES; i < end; i++) {
        uint64_t *slot = &findings.handled[i % PLACES];
        uint64_t found = __atomic_load_n(slot, __ATOMIC_RELAXED);
        if (!found && mark)
            found = __sync_val_compare_and_swap(slot, 0, key);
        if (!found || found == key)
            return found;
    }
    return false;
}

static bool is_first_in_job(uint64_t key)
{
    for (uint64_t i = key >> 1, end = i + PROBES; i < end; i++) {
        uint64_t found;
        iso_atomic(iso_default_context(), 0,
                   iso_place_plus(RECORD(printed), i % PLACES * sizeof key),
                   &(struct iso_atomic){ISO_ATOMIC_COMPARE_SWAP, sizeof key, key, 0}, &found, 0);
        if (!found || found == key)
            return !found;
    }
    return true;
}

/* A compiler may copy a line, as when it inlines a function or unrolls a loop. */
static uint64_t line_key_of(const struct iso_call_site *site)
{
    return site->line > 0 ? iso_hash((uint64_t)site->line, site->file, strlen(site->file))
                          : iso_hash(site->offset, site->module, strlen(site->module));
}

static bool ends_job(enum iso_severity severity)
{
    return severity == ISO_ERROR && !iso_settings[ISO_SET_CHECK_CONTINUE].number &&
           !__atomic_load_n(&findings.exiting, __ATOMIC_RELAXED);
}

void iso_finding_report(const struct iso_finding *finding)
{
    bool is_last = ends_job(finding->severity);
    uint64_t key = local_key_of(finding);
    if (was_handled(key, !is_last))
        return;
    /* Only one PE need look the lines up, unless all must know whether to stop. */
    if (!is_last && !is_first_in_job(key_of(finding, iso_address_export(finding->places[0]),
                                            iso_address_export(finding->places[1]))))
        return;
    struct iso_call_site sites[2];
    iso_call_sites_find(finding->places, 2, sites);
    bool suppressed = false;
    for (int i = 0; i < 2; i++)
        suppressed |= iso_is_suppressed(finding->kind, &sites[i], finding->routines[i]);

    struct iso_text text = {0};
    if (!suppressed)
        finding->describe(finding, &text);
    if (is_last && !suppressed && ends_job(finding->severity))
        iso_fatal_text(&text);
    was_handled(key, true);
    if (!is_first_in_job(key_of(finding, line_key_of(&sites[0]), line_key_of(&sites[1]))))
        return;
    if (suppressed) {
        add_on_pe_0(RECORD(totals.suppressed), 1);
        return;
    }
    iso_text_print(&text);
    if (finding->severity == ISO_WARNING) {
        add_on_pe_0(RECORD(totals.warnings), 1);
        return;
    }
    iso_events_fail_job();
    add_on_pe_0(iso_place_plus(RECORD(totals.errors), finding->kind * sizeof(uint32_t)), 1);
    add_on_pe_0(RECORD(all_errors), 1);
}

static void describe_call(const struct iso_finding *finding, struct iso_text *text)
{
    struct iso_callers callers;
    iso_callers_take(finding->places[0], &callers);
    iso_text_begin(text);
    iso_text_add(text, "%s%s", finding->severity == ISO_WARNING ? "warning: " : "",
                 (const char *)finding->subject);
    iso_text_add_called_from(text, &callers, 4);
    iso_text_add(text, "\n    kind: %s", iso_finding_kind_name(finding->kind));
}

bool iso_found_already(enum iso_finding_kind kind, enum iso_severity severity)
{
    return was_handled(local_key_of(&(struct iso_finding){kind, severity, .places = {iso_caller}}),
                       false);
}

void iso_found(enum iso_finding_kind kind, enum iso_severity severity, const char *format, ...)
{
    if (iso_found_already(kind, severity))
        return;
    char message[ISO_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    iso_finding_report(
        &(struct iso_finding){kind, severity, {iso_caller}, {iso_routine}, describe_call, message});
}

void iso_findings_meet(const struct iso_end_event *end)
{
    if (end->cause != ISO_END_EXIT) {
        iso_team_enter(iso_world());
        iso_exchange(iso_world(), (struct iso_tag){.kind = ISO_FINALIZE}, NULL);
        iso_team_leave(iso_world());
        return;
    }
    /* The program's threads may be in the world's collectives, and a PE may be stopped. */
    uint32_t all = ++findings.meetings * (uint32_t)iso_facts->n_pes;
    uint64_t deadline = iso_now() + MEETING_TIME;
    for (uint32_t arriving = 1;
         add_on_pe_0(RECORD(arrivals), arriving) + arriving < all && iso_now() < deadline;
         arriving = 0)
        iso_nap(2 * ISO_MS);
}

void iso_findings_begin_end(const struct iso_end_event *end)
{
    __atomic_store_n(&findings.exiting, end->cause == ISO_END_EXIT, __ATOMIC_RELAXED);
}

static void print_summary(const struct record *record)
{
    const struct totals *totals = &record->totals;
    struct iso_text text = {0};
    iso_text_add(&text, "isoheap: summary: %u error%s", record->all_errors,
                 record->all_errors == 1 ? "" : "s");
    const char *separator = " (";
    for (enum iso_finding_kind kind = 0; kind < ISO_FINDING_KINDS; kind++) {
        if (totals->errors[kind] == 0)
            continue;
        iso_text_add(&text, "%s%u %s", separator, totals->errors[kind],
                     iso_finding_kind_name(kind));
        separator = ", ";
    }
    iso_text_add(&text, "), %u warning%s, %u suppressed; each place counts once", totals->warnings,
                 totals->warnings == 1 ? "" : "s", totals->suppressed);
    iso_text_print(&text);
}

void iso_findings_end(const struct iso_end_event *end)
{
    if (++findings.users_ended < findings.users)
        return;
    iso_findings_meet(end);
    if (add_on_pe_0(RECORD(all_errors), 0) == 0)
        return;
    iso_events_fail_job();
    if (iso_facts->pe == 0)
        print_summary((const struct record *)iso_own(findings.record));
}
