/* The transport as comm sees it. Apart from runtime/job/network.c, which opens it, nothing outside
 * this folder knows it. The functions are for the end of a job, and are safe in one that has none.
 */
#ifndef ISO_COMM_NETWORK_H
#define ISO_COMM_NETWORK_H

#include <stdbool.h>
#include <stddef.h>

#include "transport/counters.h"

/* NULL while all symmetric memory is mapped, and outside a job. */
extern struct iso_net *iso_network ISO_HIDDEN;

/* Waits until all that this PE has sent has arrived, the library's own signals included. */
void iso_comm_await_delivery(void);

/* From now on, other PEs may go away. Takes no lock. */
void iso_comm_expect_silence(void);

/* Whether the calling thread was interrupted while it held something that communication needs. */
bool iso_comm_is_held_here(void);

/* The messages that a quiet on every context would wait for. */
struct iso_comm_backlog {
    size_t messages;
    int peers;
    int busiest_pe;
};

struct iso_comm_backlog iso_comm_backlog(void);

/* All zeros in a job with no network. */
struct iso_counters iso_comm_counters(void);

/* Keeps every thread out of the network and the launcher, as the process is about to end. */
void iso_comm_freeze(void);

/* Closes the network. A thread that uses it afterwards waits for ever instead of crashing. */
void iso_comm_close(void);

#endif
