#include "runtime/exit/signals.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/backtrace.h"
#include "base/log.h"
#include "runtime/exit/crash.h"
#include "runtime/exit/dump.h"
#include "runtime/exit/global_exit.h"
#include "runtime/exit/thread_stacks.h"

static const int handled[] = {SIGUSR1, SIGTERM, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

static struct {
    pid_t process; /* 0 unless they are installed; a forked child is no PE */
} self;

/* The signal stays pending if it is blocked. */
static void raise_by_default(int signal)
{
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
}

void iso_signals_die(int signal)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    raise_by_default(signal);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    _exit(128 + signal); /* the first process of a container is immune to its own signals */
}

bool iso_signals_cut_a_call_short(const ucontext_t *context)
{
#if defined(__x86_64__)
    return context->uc_mcontext.gregs[REG_RAX] == -EINTR;
#elif defined(__aarch64__)
    return (long)context->uc_mcontext.regs[0] == -EINTR;
#else
    (void)context;
    return true;
#endif
}

uintptr_t iso_signals_instruction(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    return context->uc_mcontext.pc;
#else
    (void)context;
    return 0;
#endif
}

uintptr_t iso_signals_stack_pointer(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
#elif defined(__aarch64__)
    return context->uc_mcontext.sp;
#else
    (void)context;
    return 0;
#endif
}

static void handle(int signal, siginfo_t *info, void *context)
{
    int cause = errno;
    bool is_pe = __atomic_load_n(&self.process, __ATOMIC_ACQUIRE) == getpid();
    bool is_fault = signal != SIGUSR1 && signal != SIGTERM;

    /* The program may call this from a handler of its own, or put it back with signal(). */
    struct sigaction action;
    bool is_direct = sigaction(signal, NULL, &action) == 0 && iso_signals_is_ours(&action);
    bool has_info = is_direct && (action.sa_flags & SA_SIGINFO);

    if (is_fault) {
        iso_global_exit_excuse_failure();
        if (is_pe)
            iso_crash_report(signal, has_info ? info : NULL, context);
        raise_by_default(signal); /* on return, so that a core file shows the fault itself */
    } else if (!is_direct) {
        /* The program has dealt with it. */
    } else if (!is_pe) {
        raise_by_default(signal);
    } else if (signal == SIGUSR1) {
        iso_dump_request();
    } else if (!iso_crash_is_under_way()) {
        iso_dump_terminate(!has_info || iso_signals_cut_a_call_short(context) ||
                           (info->si_code != SI_TIMER && info->si_pid == getpid()));
    }
    errno = cause;
}

bool iso_signals_is_ours(const struct sigaction *action)
{
    return action->sa_sigaction == handle;
}

void iso_signals_install(void)
{
    iso_backtrace_prepare();
    __atomic_store_n(&self.process, getpid(), __ATOMIC_RELEASE);
    for (size_t i = 0; i < ISO_COUNT(handled); i++) {
        struct sigaction action;
        if (sigaction(handled[i], NULL, &action) != 0 || action.sa_handler != SIG_DFL)
            continue;
        action = (struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_RESTART};
        sigfillset(&action.sa_mask);
        if (handled[i] == SIGSEGV) {
            iso_thread_stacks_provide();
            action.sa_flags |= SA_ONSTACK;
        }
        if (sigaction(handled[i], &action, NULL) != 0)
            iso_debug("cannot handle signal %d: %m", handled[i]);
    }
}

void iso_signals_remove(void)
{
    for (size_t i = 0; self.process && i < ISO_COUNT(handled); i++) {
        struct sigaction action;
        if (sigaction(handled[i], NULL, &action) == 0 && iso_signals_is_ours(&action))
            sigaction(handled[i], &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
    __atomic_store_n(&self.process, 0, __ATOMIC_RELEASE);
}
