#include "base/backtrace.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unwind.h>

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *argument)
{
    struct iso_backtrace *trace = argument;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
    if (!interrupted && (trace->depth == 0 || !address))
        return _URC_NO_REASON; /* the handler's own, or the end of the stack */
    if (trace->depth == ISO_BACKTRACE_DEPTH)
        return _URC_END_OF_STACK;
    trace->frames[trace->depth++] = (const void *)(address + (interrupted ? 1 : 0));
    return _URC_NO_REASON;
}

void iso_backtrace_take(struct iso_backtrace *trace)
{
    *trace = (struct iso_backtrace){0};
    _Unwind_Backtrace(add_frame, trace);
}

static _Unwind_Reason_Code stop(struct _Unwind_Context *frame, void *unused)
{
    (void)frame, (void)unused;
    return _URC_END_OF_STACK;
}

void iso_backtrace_prepare(void)
{
    _Unwind_Backtrace(stop, NULL);
}

/* Reads the list that the loader keeps for debuggers, since dladdr would lock it. A module's code
 * lies between its base and its dynamic section. */
void iso_call_site_outline(const void *return_address, struct iso_call_site *site)
{
    uintptr_t call = (uintptr_t)return_address - 1;
    const struct link_map *found = NULL;
    for (const struct link_map *each = _r_debug.r_map; each; each = each->l_next)
        if (each->l_addr < call && call < (uintptr_t)each->l_ld)
            found = each;
    *site = (struct iso_call_site){.offset = call - (found ? found->l_addr : 0)};
    if (found)
        snprintf(site->module, sizeof site->module, "%s",
                 found->l_name[0] ? basename(found->l_name) : program_invocation_short_name);
}
