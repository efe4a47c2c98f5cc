/* The program's calls that have led to a routine, for a report. */
#ifndef ISO_CALLERS_H
#define ISO_CALLERS_H

#include "base/symbols.h"

#define ISO_MOST_CALLERS 12

/* Return addresses, the innermost first, up to a NULL. */
struct iso_callers {
    const void *frames[ISO_MOST_CALLERS];
};

/* The same for another process. */
struct iso_exported_callers {
    uint64_t frames[ISO_MOST_CALLERS];
};

/* NULL, or those of the call on whose behalf this thread works. */
extern ISO_THREAD_LOCAL const struct iso_callers *iso_borrowed_callers ISO_HIDDEN;

/* From that one outwards. Returns whether it is on this thread's stack; if not, it is the only one.
 * A signal handler may call it. */
bool iso_callers_take(const void *innermost, struct iso_callers *callers);

/* Of the routine that this thread is in, or none. The same. */
struct iso_callers iso_callers_of_routine(void);

struct iso_exported_callers iso_callers_export(const struct iso_callers *callers);
struct iso_callers iso_callers_import(const struct iso_exported_callers *exported);

/* Adds the first where the text has got to, and the others on lines with so many spaces before. */
void iso_text_add_callers(struct iso_text *text, const struct iso_callers *callers, int indent);

/* Starts a line "called from", with that many spaces, unless there are none. The second gives only
 * offsets, and a signal handler may call it. */
void iso_text_add_called_from(struct iso_text *text, const struct iso_callers *callers, int indent);
void iso_text_outline_called_from(struct iso_text *text, const struct iso_callers *callers,
                                  int indent);

/* By the stack, so it misses a handler that has no tables for unwinding. */
bool iso_is_in_signal_handler(void);

#endif
