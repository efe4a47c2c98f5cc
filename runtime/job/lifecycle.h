/* Counted initialization, and what happens when a process exits without finishing it. */
#ifndef ISO_LIFECYCLE_H
#define ISO_LIFECYCLE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"
#include "base/lender.h"

/* Whether calls may come in, and why not. Only lifecycle.c writes it. */
enum iso_gate {
    ISO_GATE_NOT_YET,
    ISO_GATE_OPEN,
    ISO_GATE_OBSERVED, /* open, and events are announced */
    ISO_GATE_FORKED,   /* in a child of a PE: open only to calls that ask */
    ISO_GATE_FAILED,
    ISO_GATE_FINISHED,
};

extern enum iso_gate iso_gate ISO_HIDDEN;

/* This thread exits after shmem_global_exit or is in a forked child, whose exit handlers must not
 * wait for other PEs. */
extern ISO_THREAD_LOCAL bool iso_exiting_here ISO_HIDDEN;

bool iso_is_initialized(void);
int iso_promised_thread_level(void);

/* Returns whether it worked; if not, the cause has been printed. With no lender, the job is the
 * launcher's. */
bool iso_init(const struct iso_lender *lender, int thread_level);

/* For shmem_init and start_pes. The latter counts once, and finalizes at exit. */
void iso_init_or_exit(bool finalize_at_exit);

void iso_finalize(void);
_Noreturn void iso_global_exit(int status);

/* For start-up to hand to the modules below: how a PE follows another's shmem_global_exit. */
_Noreturn void iso_exit_here(int status);
void iso_leave_wait_if_job_exits(uint64_t world_call);

#endif
