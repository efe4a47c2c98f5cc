/* UCX writes its errors to standard output, even those that a new connection or a batch then
 * repairs. While a thread is in the link they are kept instead, for the message that follows if
 * nothing does. Other users of the same UCX, such as MPI, see no difference. */
#ifndef ISO_UCX_LOG_H
#define ISO_UCX_LOG_H

#include "transport/ucx/library.h"

struct iso_ucx_log {
    char first[300]; /* since it was last taken */
};

void iso_ucx_log_install(void);

/* For the calling thread; NULL lets messages through. Returns the one before. */
struct iso_ucx_log *iso_ucx_log_divert(struct iso_ucx_log *log);

/* Writes the status, and what UCX said about it, and forgets that. */
void iso_ucx_log_explain(struct iso_ucx_log *log, ucs_status_t status, char *text, size_t room);

#endif
