#include "runtime/comm/lock_cycle.h"

#include "base/os.h"
#include "runtime/comm/facts.h"
#include "runtime/comm/wait_report.h"

#define LOOK_EVERY (3 * ISO_SECOND)
#define MOST_DESCRIBED 8

/* If all PEs are blocked, the report of that comes first, and says more. */
#define HEAD_START (3 * ISO_SECOND)

static uint64_t patience;
static bool is_fatal;

void iso_lock_cycles_open(uint64_t hang_time, uint64_t fatal_after)
{
    is_fatal = fatal_after > 0;
    patience = is_fatal ? fatal_after * ISO_SECOND : hang_time;
}

static bool is_blocked_by_lock(const struct iso_wait_report *report)
{
    return report->stuck && report->blocked_threads == 1 && report->hung_for >= patience &&
           report->details.blocker > 0 && report->details.blocker <= (uint32_t)iso_facts->n_pes;
}

struct cycle {
    int length;           /* 0 if there is none */
    int holders;          /* the others only queue between them */
    uint64_t waits_ended; /* of its members, in all */
};

/* `text` is NULL, or gets the members. */
static struct cycle follow(struct iso_text *text)
{
    struct cycle cycle = {0};
    int pe = iso_facts->pe;
    int marked = -1; /* moves on at powers of two, so that a cycle further on ends the search */
    do {
        struct iso_wait_report report = iso_wait_report_of(pe);
        if (!is_blocked_by_lock(&report) || pe == marked ||
            (report.details.holds_lock && pe < iso_facts->pe))
            return (struct cycle){0};
        if (report.details.holds_lock && cycle.holders++ < MOST_DESCRIBED && text)
            iso_wait_report_describe(text, pe, &report.details);
        cycle.waits_ended += report.waits_ended;
        if (iso_is_power_of_two((size_t)++cycle.length))
            marked = pe;
        pe = (int)report.details.blocker - 1;
    } while (pe != iso_facts->pe);
    return cycle;
}

void iso_lock_cycle_look(uint64_t waited, uint64_t *next_look)
{
    if (patience == 0 || waited < iso_max(*next_look, patience + HEAD_START))
        return;
    *next_look = waited + iso_max(LOOK_EVERY, waited / 8);
    struct cycle cycle = follow(NULL);
    if (cycle.length == 0)
        return;
    struct iso_text text;
    iso_text_begin(&text);
    iso_text_add(&text,
                 "%sdeadlock: %d PEs wait for each other's locks; have all take them in one order",
                 is_fatal ? "" : "warning: ", cycle.holders);
    /* No member has moved between the two, so there was a moment at which all waited. */
    struct cycle again = follow(&text);
    if (again.length != cycle.length || again.waits_ended != cycle.waits_ended)
        return;
    if (cycle.holders > MOST_DESCRIBED)
        iso_text_add(&text, "\n    and %d more PEs", cycle.holders - MOST_DESCRIBED);
    if (is_fatal)
        iso_fatal_text(&text);
    iso_text_print(&text);
    *next_look = ISO_FOREVER;
}
