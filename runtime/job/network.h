/* Wires the transport to the launcher and the job. Apart from runtime/comm, nothing else knows the
 * transport. Until it has been opened or started, the calls that tell it something do nothing. */
#ifndef ISO_NETWORK_H
#define ISO_NETWORK_H

#include <stddef.h>
#include <stdint.h>

#include "runtime/boot/boot.h"

/* Local, and first in a job. The boot is used until iso_network_close. */
void iso_network_prepare(struct iso_boot *boot);

/* Before the link opens. */
void iso_network_set_job(uint64_t number);

/* Loads UCX, but does not start it. */
const char *iso_network_version(void);

/* Opens UCX, and lists what it can use as transport/device, each with a space after it. NULL if it
 * fails. */
const char *iso_network_resources(void);

/* Opens UCX, and has it back a reservation with memory until iso_network_close. */
iso_status iso_network_allocate(void *start, size_t bytes);

/* Local. Peers can be reached after the next fence. */
iso_status iso_network_start(int nodes);

/* What PEs have found as they started UCX. All zeros stand for none that did. */
struct iso_network_findings {
    struct iso_network_version {
        char number[12];
        int pe;
    } least, greatest; /* as text; the lowest PE of each series */
    size_t crippling_pin_limit;
    long crippled_pe;
};

struct iso_network_findings iso_network_find(void);
void iso_network_merge(struct iso_network_findings *into, const struct iso_network_findings *from);

/* Of the whole job. Fails if PEs have loaded different versions of UCX. */
iso_status iso_network_judge(const struct iso_network_findings *all);

/* From now on, all peers have started, and must answer. */
void iso_network_expect_answers(void);

/* Ends the job if the transport has waited too long for the launcher, which may have to ask another
 * host for a peer's address. For a thread that holds none of the transport's locks. */
void iso_network_check_launcher(void);

/* The heap's region in the facts has grown. */
void iso_network_grow_heap(void);

void iso_network_close(void);

#endif
