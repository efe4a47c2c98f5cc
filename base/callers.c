#include "base/callers.h"

#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "base/backtrace.h"
#include "base/routine.h"

#define MOST_LINES 16
#define MOST_OWN_FRAMES 40 /* below the innermost caller */

ISO_THREAD_LOCAL const struct iso_callers *iso_borrowed_callers;

struct walk {
    struct iso_callers *callers;
    size_t count;
    size_t skipped;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *argument)
{
    struct walk *walk = argument;
    const void *address = (const void *)_Unwind_GetIP(frame);
    if (walk->count == 0 && address != walk->callers->frames[0])
        return ++walk->skipped < MOST_OWN_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
    walk->callers->frames[walk->count++] = address;
    return address && walk->count < ISO_MOST_CALLERS ? _URC_NO_REASON : _URC_END_OF_STACK;
}

bool iso_callers_take(const void *innermost, struct iso_callers *callers)
{
    struct walk walk = {callers};
    *callers = (struct iso_callers){{innermost}};
    if (innermost)
        _Unwind_Backtrace(add_frame, &walk);
    return walk.count > 0;
}

static _Unwind_Reason_Code find_signal_frame(struct _Unwind_Context *frame, void *was_interrupted)
{
    _Unwind_GetIPInfo(frame, was_interrupted);
    return *(int *)was_interrupted ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool iso_is_in_signal_handler(void)
{
    int was_interrupted = 0;
    _Unwind_Backtrace(find_signal_frame, &was_interrupted);
    return was_interrupted;
}

struct iso_callers iso_callers_of_routine(void)
{
    struct iso_callers callers;
    if (iso_borrowed_callers)
        return *iso_borrowed_callers;
    return iso_callers_take(iso_caller, &callers) ? callers : (struct iso_callers){0};
}

struct iso_exported_callers iso_callers_export(const struct iso_callers *callers)
{
    struct iso_exported_callers exported;
    for (size_t i = 0; i < ISO_MOST_CALLERS; i++)
        exported.frames[i] = iso_address_export(callers->frames[i]);
    return exported;
}

struct iso_callers iso_callers_import(const struct iso_exported_callers *exported)
{
    struct iso_callers callers;
    for (size_t i = 0; i < ISO_MOST_CALLERS; i++)
        callers.frames[i] = iso_address_import(exported->frames[i]);
    return callers;
}

/* The ways into a thread, and through this library to a handler or a loop's body, say nothing. */
static bool is_plumbing(const char *module)
{
    return strncmp(module, "libc.so", strlen("libc.so")) == 0 ||
           strncmp(module, "libisoheap", strlen("libisoheap")) == 0;
}

void iso_text_add_callers(struct iso_text *text, const struct iso_callers *callers, int indent)
{
    const void *frames[ISO_MOST_CALLERS] = {callers->frames[0]}; /* if all are plumbing */
    for (size_t i = 0, kept = 0; i < ISO_MOST_CALLERS && callers->frames[i]; i++) {
        struct iso_call_site outline;
        iso_call_site_outline(callers->frames[i], &outline);
        if (!is_plumbing(outline.module))
            frames[kept++] = callers->frames[i];
    }
    struct iso_call_site *sites = calloc(MOST_LINES, sizeof *sites); /* a task's stack is small */
    size_t count = sites ? iso_call_sites_unfold(frames, ISO_MOST_CALLERS, sites, MOST_LINES) : 0;
    iso_text_add_site(text, count > 0 ? sites : &(struct iso_call_site){0});
    for (size_t i = 1; i < count; i++) {
        iso_text_add(text, "\n%*sfrom ", indent, "");
        if (sites[i].line > 0)
            iso_text_add_site(text, &sites[i]);
        else
            iso_text_add_offset(text, &sites[i]);
    }
    free(sites);
}

void iso_text_add_called_from(struct iso_text *text, const struct iso_callers *callers, int indent)
{
    if (!callers->frames[0])
        return;
    iso_text_add(text, "\n%*scalled from ", indent, "");
    iso_text_add_callers(text, callers, indent + (int)strlen("called "));
}

void iso_text_outline_called_from(struct iso_text *text, const struct iso_callers *callers,
                                  int indent)
{
    for (size_t i = 0; i < ISO_MOST_CALLERS && callers->frames[i]; i++) {
        struct iso_call_site site;
        iso_call_site_outline(callers->frames[i], &site);
        if (i > 0 && is_plumbing(site.module))
            continue;
        iso_text_add(text, "\n%*s%6s from ", indent, "", i == 0 ? "called" : "");
        iso_text_add_offset(text, &site);
    }
}
