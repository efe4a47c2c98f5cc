#include "runtime/exit/crash.h"

#include <setjmp.h>

#include "base/backtrace.h"
#include "base/os.h"
#include "base/routine.h"
#include "runtime/comm/forall/forall.h"
#include "runtime/exit/monitor.h"
#include "runtime/exit/signals.h"

#define LINES_TIME (3 * ISO_SECOND)

/* The first thread to crash owns it. It is static because a handler's stack may be small. */
static struct {
    uint32_t begun;
    uint32_t wants_lines;
    uint32_t taken; /* by whoever prints */
    uint32_t printed;
    sigjmp_buf unwinding;
    struct iso_backtrace trace;
    struct iso_text heading;
    struct iso_text plain;
} crash;

static ISO_THREAD_LOCAL bool is_unwinding;

static const char *name_of(int signal)
{
    switch (signal) {
    case SIGSEGV:
        return "SIGSEGV (segmentation fault)";
    case SIGBUS:
        return "SIGBUS (bus error)";
    case SIGFPE:
        return "SIGFPE (arithmetic exception)";
    case SIGILL:
        return "SIGILL (illegal instruction)";
    default:
        return "SIGABRT (aborted)";
    }
}

/* A fault in the unwinder comes back to iso_crash_report, unless the program handles it. */
static void unwind(void)
{
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, SIGSEGV);
    struct sigaction action;
    if (sigsetjmp(crash.unwinding, true) == 0) {
        is_unwinding = true;
        if (sigaction(SIGSEGV, NULL, &action) == 0 && iso_signals_is_ours(&action))
            pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
        iso_backtrace_take(&crash.trace);
        pthread_sigmask(SIG_BLOCK, &ours, NULL);
    }
    is_unwinding = false;
}

/* `sites` is NULL if they have not been looked up. */
static void compose(struct iso_text *text, const struct iso_call_site *sites)
{
    *text = crash.heading;
    for (size_t i = 0; i < crash.trace.depth; i++) {
        struct iso_call_site outline;
        iso_call_site_outline(crash.trace.frames[i], &outline);
        const struct iso_call_site *site = sites && sites[i].module[0] ? &sites[i] : &outline;
        iso_text_add(text, "\n    #%zu ", i);
        if (site->line > 0)
            iso_text_add_site(text, site);
        else
            iso_text_add(text, "%s%s%s%s%#lx", site->function, site->function[0] ? " at " : "",
                         site->module, site->module[0] ? "+" : "", site->offset);
    }
    if (crash.trace.is_cut_short)
        iso_text_add(text, "\n    and more frames");
}

static void print_once(const struct iso_text *text)
{
    if (__atomic_exchange_n(&crash.taken, 1, __ATOMIC_ACQ_REL))
        return;
    iso_text_print(text);
    iso_monitor_raise(&crash.printed);
}

void iso_crash_report(int signal, const siginfo_t *info)
{
    if (is_unwinding)
        siglongjmp(crash.unwinding, 1);
    if (__atomic_exchange_n(&crash.begun, 1, __ATOMIC_ACQ_REL)) {
        iso_monitor_wait_for(&crash.printed, LINES_TIME + ISO_SECOND);
        return;
    }
    iso_text_add(&crash.heading, "isoheap: PE %d: crashed with %s", iso_facts->pe, name_of(signal));
    if (info && info->si_code > 0 && (signal == SIGSEGV || signal == SIGBUS)) {
        iso_text_add(&crash.heading, " at address %#lx", (uintptr_t)info->si_addr);
        iso_forall_explain_fault(info->si_addr, &crash.heading);
    }
    unwind();
    compose(&crash.plain, NULL);

    /* When all PEs crash alike, one addr2line is enough for a node. The others outlive it, or the
     * launcher would end it unheard. */
    struct iso_ending_words *node = iso_ending_words_of(iso_node_of(iso_facts->pe));
    if (__atomic_fetch_add(&node->crashes, 1, __ATOMIC_ACQ_REL) == 0) {
        iso_monitor_raise(&crash.wants_lines);
        iso_monitor_ring(iso_facts->pe);
        iso_monitor_wait_for(&crash.printed, LINES_TIME);
        print_once(&crash.plain);
        iso_monitor_raise(&node->crash_printed);
    } else {
        print_once(&crash.plain);
        iso_monitor_wait_for(&node->crash_printed, LINES_TIME);
    }
}

bool iso_crash_is_under_way(void)
{
    return iso_flag(&crash.begun);
}

void iso_crash_poll(void)
{
    if (!iso_flag(&crash.wants_lines) || iso_flag(&crash.taken))
        return;
    static struct iso_call_site sites[ISO_BACKTRACE_DEPTH];
    struct iso_text text;
    iso_call_sites_find(crash.trace.frames, crash.trace.depth, sites);
    compose(&text, sites);
    print_once(&text);
}
