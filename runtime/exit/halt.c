#include "runtime/exit/halt.h"

#include <errno.h>
#include <link.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/comm/am/am.h"
#include "runtime/comm/network.h"
#include "runtime/comm/wait_report.h"
#include "runtime/exit/global_exit.h"
#include "runtime/exit/monitor.h"
#include "runtime/exit/signals.h"

#define HALT_SIGNAL SIGURG /* which does nothing by default, and does not stop a debugger */

enum state {
    UNTRIED,
    TRYING,
    HALTED,
    LEFT_ALONE
};

static struct {
    uint32_t state;
    sem_t released;
    uintptr_t code; /* the executable's */
    size_t code_bytes;
} halt;

static int find_code(struct dl_phdr_info *executable, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (const ElfW(Phdr) *part = executable->dlpi_phdr;
         part < executable->dlpi_phdr + executable->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && (part->p_flags & PF_X) && part->p_memsz > halt.code_bytes) {
            halt.code = executable->dlpi_addr + part->p_vaddr;
            halt.code_bytes = part->p_memsz;
        }
    return 1;
}

static bool may_halt(const ucontext_t *context)
{
    /* From a long wait, the thread calls exit itself, which destroys its thread_local objects. */
    if (iso_comm_is_held_here() || iso_is_napping() || iso_am_in_handler ||
        iso_wait_report_is_from_here() || iso_global_exit_runs_here())
        return false;
    return iso_signals_cut_a_call_short(context) ||
           iso_signals_instruction(context) - halt.code < halt.code_bytes;
}

static void handle(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    int cause = errno;
    if (syscall(SYS_gettid) == getpid() && may_halt(context) &&
        __sync_bool_compare_and_swap(&halt.state, TRYING, HALTED)) {
        while (sem_wait(&halt.released) != 0) { /* with no limit, so that it counts as parked */
        }
        iso_futex_wait(&halt.state, HALTED, ISO_LONGEST_HALT);
    }
    errno = cause;
}

static bool prepare(void)
{
    struct sigaction action;
    if (!iso_monitor.config.handles_signals || sigaction(HALT_SIGNAL, NULL, &action) != 0 ||
        action.sa_handler != SIG_DFL || sem_init(&halt.released, 0, 0) != 0)
        return false;
    dl_iterate_phdr(find_code, NULL);
    action = (struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    return sigaction(HALT_SIGNAL, &action, NULL) == 0;
}

bool iso_halt_try(void)
{
    if (iso_flag(&halt.state) == UNTRIED)
        __atomic_store_n(&halt.state, prepare() ? TRYING : LEFT_ALONE, __ATOMIC_RELEASE);
    return iso_flag(&halt.state) == TRYING &&
           syscall(SYS_tgkill, getpid(), getpid(), HALT_SIGNAL) == 0;
}

bool iso_halt_release(void)
{
    if (__atomic_exchange_n(&halt.state, LEFT_ALONE, __ATOMIC_ACQ_REL) != HALTED)
        return false;
    iso_futex_wake(&halt.state);
    return sem_post(&halt.released) == 0;
}

void iso_halt_limit(void)
{
    if (iso_flag(&halt.state) == HALTED)
        sem_post(&halt.released);
}
