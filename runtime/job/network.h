/* Wires the transport to the launcher and the job. Apart from runtime/comm, nothing else knows the
 * transport. Until it has been opened or started, the calls that tell it something do nothing. */
#ifndef ISO_NETWORK_H
#define ISO_NETWORK_H

#include <stddef.h>
#include <stdint.h>

#include "runtime/boot/boot.h"

/* Local, and first in a job. The boot is used until iso_network_close. */
void iso_network_prepare(struct iso_boot *boot);

/* Collective on the node, after the handshake has agreed on these. */
void iso_network_choose(uint64_t job, unsigned links);

/* The link's name, the version of its library, and any provider and device that it has taken. */
const char *iso_network_describe(void);

/* Of the open link, each as transport/device. */
const char *iso_network_resources(void);

/* Opens the link, and has it back a reservation with memory until iso_network_close. */
iso_status iso_network_allocate(void *start, size_t bytes);

/* Local. Peers can be reached after the next fence. */
iso_status iso_network_start(int nodes);

/* What PEs have found as they opened the link. All zeros stand for none that did. */
struct iso_network_findings {
    struct iso_network_version {
        char number[12];
        char provider[24];
        int pe;
    } least, greatest; /* as text; the lowest PE of each series */
    struct iso_network_finding {
        size_t value; /* or 0 */
        long pe;      /* the lowest that has one */
    } low_pin_limit, failed_to_open;
    bool admits_strangers;
    bool has_lone_keys;
};

struct iso_network_findings iso_network_find(void);
void iso_network_merge(struct iso_network_findings *into, const struct iso_network_findings *from);

/* Of the whole job. Fails if PEs have loaded libraries that cannot talk. ISO_TAKEN means that the
 * link has not opened everywhere, and the start is to be made again with another. */
iso_status iso_network_judge(const struct iso_network_findings *all);

/* From now on, all peers have started, and must answer. */
void iso_network_expect_answers(void);

/* At the end of a start: for a launcher that cannot be asked later. */
void iso_network_keep_addresses(void);

/* Ends the job if the transport has waited too long for the launcher, which may have to ask another
 * host for a peer's address. For a thread that holds none of the transport's locks. */
void iso_network_check_launcher(void);

/* The heap's region in the facts has grown. */
void iso_network_grow_heap(void);

void iso_network_close(void);

#endif
