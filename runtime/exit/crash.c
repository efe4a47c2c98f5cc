#include "runtime/exit/crash.h"

#include <setjmp.h>
#include <string.h>

#include "base/backtrace.h"
#include "base/os.h"
#include "base/routine.h"
#include "heap/device/gpu.h"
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
    const void *address; /* of the fault, or NULL */
    struct iso_backtrace trace;
    struct iso_call_site sites[ISO_BACKTRACE_DEPTH];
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

static void add_frames(struct iso_text *text, const struct iso_call_site *sites, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        iso_text_add(text, "\n    #%zu ", i);
        if (sites[i].line > 0)
            iso_text_add_site(text, &sites[i]);
        else
            iso_text_add_offset(text, &sites[i]);
    }
    if (count == ISO_BACKTRACE_DEPTH && strcmp(sites[count - 1].function, "main") != 0)
        iso_text_add(text, "\n    and more frames");
}

/* The unwinder knows nothing of a bad address that was called, so it is shown the call instead. */
static void unwind_from_call(ucontext_t *context)
{
    mcontext_t faulted = context->uc_mcontext;
#if defined(__x86_64__)
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_RIP] = *(const greg_t *)registers[REG_RSP] - 1;
    registers[REG_RSP] += sizeof(greg_t);
#elif defined(__aarch64__)
    context->uc_mcontext.pc = context->uc_mcontext.regs[30] - 1;
#endif
    unwind();
    context->uc_mcontext = faulted;
}

static void print_once(const struct iso_text *text)
{
    if (__atomic_exchange_n(&crash.taken, 1, __ATOMIC_ACQ_REL))
        return;
    iso_text_print(text);
    iso_monitor_raise(&crash.printed);
}

void iso_crash_report(int signal, const siginfo_t *info, ucontext_t *context)
{
    if (is_unwinding)
        siglongjmp(crash.unwinding, 1);
    if (__atomic_exchange_n(&crash.begun, 1, __ATOMIC_ACQ_REL)) {
        iso_monitor_wait_for(&crash.printed, LINES_TIME + ISO_SECOND);
        return;
    }
    iso_text_add(&crash.heading, "isoheap: PE %d: crashed with %s", iso_facts->pe, name_of(signal));
    bool has_address = info && info->si_code > 0 && (signal == SIGSEGV || signal == SIGBUS);
    if (has_address) {
        crash.address = info->si_addr;
        iso_text_add(&crash.heading, " at address %#lx", (uintptr_t)info->si_addr);
        iso_forall_explain_fault(info->si_addr, iso_signals_stack_pointer(context), &crash.heading);
    }
    if (has_address && (uintptr_t)info->si_addr == iso_signals_instruction(context)) {
        iso_text_add(&crash.heading, ", which it called as a function");
        unwind_from_call(context);
    } else {
        unwind();
    }
    for (size_t i = 0; i < crash.trace.depth; i++)
        iso_call_site_outline(crash.trace.frames[i], &crash.sites[i]);
    crash.plain = crash.heading;
    add_frames(&crash.plain, crash.sites, crash.trace.depth);

    /* When all PEs crash alike, one that looks up lines is enough for a node. The others outlive
     * it, or the launcher would end it unheard. */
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
    struct iso_text text = crash.heading;
    if (crash.address && iso_is_gpu_only(crash.address))
        iso_text_add(&text, "; that is GPU memory, which the CPU cannot reach, so copy it with "
                            "cudaMemcpy or hipMemcpy, or use a block with SHMEMX_MALLOC_GPU");
    add_frames(&text, crash.sites,
               iso_call_sites_unfold(crash.trace.frames, crash.trace.depth, crash.sites,
                                     ISO_BACKTRACE_DEPTH));
    print_once(&text);
}
