/* The library's signal handlers: SIGUSR1 and SIGTERM start a dump of the PEs' states, and a fault
 * prints a backtrace. Each is installed only where the signal has its default action, and a signal
 * that would have ended the process still does. They take no lock and allocate nothing. */
#ifndef ISO_SIGNALS_H
#define ISO_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* While the monitor runs. A handler that the program has installed meanwhile stays. */
void iso_signals_install(void);
void iso_signals_remove(void);

bool iso_signals_is_ours(const struct sigaction *action);

/* Ends the process by the signal's default action, at once. */
_Noreturn void iso_signals_die(int signal);

/* Of the thread that a signal has interrupted: whether it would go on from a system call that was
 * cut short, and where it is (0 if unknown). */
bool iso_signals_cut_a_call_short(const ucontext_t *context);
uintptr_t iso_signals_instruction(const ucontext_t *context);
uintptr_t iso_signals_stack_pointer(const ucontext_t *context);

#endif
