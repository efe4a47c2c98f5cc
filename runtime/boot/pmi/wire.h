/* The PMI-1 protocol (Flux's RFC 13) on the descriptor that the launcher has left open: a line of
 * key=value words is sent, and one comes back. A process has one connection. The caller lets one
 * thread ask at a time. */
#ifndef ISO_PMI_WIRE_H
#define ISO_PMI_WIRE_H

#include <stdbool.h>

#include "base/status.h"

/* Slurm takes a request in one read of so many bytes. */
#define ISO_PMI_REQUEST_SIZE 1024

struct iso_pmi_reply {
    char line[8192];
};

/* The number in a variable, or -1. */
long iso_pmi_number(const char *variable);

/* Takes a descriptor of its own, as an MPI library may close PMI_FD. */
iso_status iso_pmi_open(void);

/* A signal handler may call it. */
bool iso_pmi_send(const char *line);

/* Sends "cmd=" and the request. Fails unless the reply has the expected command, and returns
 * ISO_TAKEN, with a text, if that says that the request was refused. */
iso_status iso_pmi_ask(struct iso_pmi_reply *reply, const char *expected, const char *format, ...)
    ISO_PRINTF(3, 4);

/* The value of a key, which ends at a blank or the end of the string; "" if there is none. */
const char *iso_pmi_field(const struct iso_pmi_reply *reply, const char *key);
#define ISO_PMI_BLANKS " \t\r\n"

/* Whether the launcher has closed its end. Any thread may ask. */
bool iso_pmi_is_closed(void);

/* Has the next request print this once if its reply is slow to come. */
void iso_pmi_warn_if_slow(const char *warning);

#endif
