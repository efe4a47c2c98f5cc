/* The kinds of finding, and the user's file of those to ignore. Each of its lines is KIND:PATTERN,
 * where the pattern is a shell's, for a function, a routine or a source file. */
#ifndef ISO_SUPPRESSIONS_H
#define ISO_SUPPRESSIONS_H

#include "base/status.h"
#include "base/symbols.h"

enum iso_finding_kind {
    ISO_FINDING_RACE,
    ISO_FINDING_BOUNDS,
    ISO_FINDING_FREED,
    ISO_FINDING_ALIGNMENT,
    ISO_FINDING_OVERLAP,
    ISO_FINDING_STRIDE,
    ISO_FINDING_WORK_ARRAY,
    ISO_FINDING_PENDING,
    ISO_FINDING_CONTEXT,
    ISO_FINDING_THREAD,
    ISO_FINDING_PORTABILITY,
    ISO_FINDING_KINDS
};

const char *iso_finding_kind_name(enum iso_finding_kind kind);

iso_status iso_suppressions_read(const char *path);
void iso_suppressions_forget(void);

bool iso_is_suppressed(enum iso_finding_kind kind, const struct iso_call_site *site,
                       unsigned routine);

#endif
