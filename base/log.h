/* Messages. Each is one write to standard error that starts "isoheap: PE 3: shmem_free: ". */
#ifndef ISO_LOG_H
#define ISO_LOG_H

#include <stdbool.h>
#include <stddef.h>

#include "base/compiler.h"

#define ISO_MESSAGE_SIZE 4096

/* Text that is built in steps, and cut short if it must be. */
struct iso_text {
    size_t length;
    char chars[ISO_MESSAGE_SIZE];
};

enum iso_fault {
    ISO_FAULT_MISUSE,  /* the job can still agree on who reports, and end in good order */
    ISO_FAULT_REPORT,  /* the same, and the message says already where it was called from */
    ISO_FAULT_NETWORK, /* other hosts may be out of reach */
};

struct iso_log {
    int pe; /* -1 until known */
    bool debug;
    void (*end_job)(const struct iso_text *message, enum iso_fault fault); /* prints it too */
};

extern struct iso_log iso_log ISO_HIDDEN;

void iso_text_add(struct iso_text *text, const char *format, ...) ISO_PRINTF(2, 3);

/* Starts a message with the PE and the calling thread's routine. */
void iso_text_begin(struct iso_text *text);
void iso_text_print(const struct iso_text *text);

void iso_say(const char *format, ...) ISO_PRINTF(1, 2);
void iso_debug(const char *format, ...) ISO_PRINTF(1, 2);

/* These end the job. They take no lock, and never call exit. */
_Noreturn void iso_fatal(const char *format, ...) ISO_PRINTF(1, 2) ISO_COLD;
_Noreturn void iso_fatal_text(const struct iso_text *message) ISO_COLD; /* which is complete */
_Noreturn void iso_fatal_network(const char *format, ...) ISO_PRINTF(1, 2) ISO_COLD;

#endif
