/* What becomes of a mistake that a listener finds. It is ignored if a suppression names it, and is
 * otherwise printed once in the whole job for each place. A warning changes nothing else. An error
 * ends the job, or under ISOHEAP_CHECK_CONTINUE is counted, and fails the job at its end. */
#ifndef ISO_FINDINGS_H
#define ISO_FINDINGS_H

#include "base/log.h"
#include "runtime/events/event.h"
#include "runtime/inspect/suppressions.h"

enum iso_severity {
    ISO_WARNING, /* the standard forbids it, but it does no harm in this library */
    ISO_ERROR,
};

struct iso_finding {
    enum iso_finding_kind kind;
    enum iso_severity severity;
    /* The return addresses of the calls or accesses; the second may be NULL. */
    const void *places[2];
    unsigned routines[2];
    /* Adds the whole message. It is only called for a finding that is printed. */
    void (*describe)(const struct iso_finding *finding, struct iso_text *text);
    const void *subject;
};

/* Each listener that makes findings calls these from its own open and close. */
iso_status iso_findings_open(void);
void iso_findings_close(void);

void iso_finding_report(const struct iso_finding *finding);

/* A finding about the calling thread's routine. */
void iso_found(enum iso_finding_kind kind, enum iso_severity severity, const char *format, ...)
    ISO_PRINTF(3, 4) ISO_COLD;

/* Whether iso_found has dealt with this call site, so that a costly message can be spared. */
bool iso_found_already(enum iso_finding_kind kind, enum iso_severity severity);

/* Each listener calls this before the end event, and then the other after it, once it has made its
 * last finding. The last to do so has PE 0 print the summary. */
void iso_findings_begin_end(const struct iso_end_event *end);
void iso_findings_end(const struct iso_end_event *end);

/* During the end event: waits until all PEs have come here. */
void iso_findings_meet(const struct iso_end_event *end);

#endif
