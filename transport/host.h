/* What this host allows a network library: devices, pinned memory and descriptors. */
#ifndef ISO_HOST_H
#define ISO_HOST_H

#include <stdbool.h>
#include <stddef.h>

bool iso_host_has_rdma_device(void);

/* Whether a list of devices has a card's port, such as mlx5_0:1, or a card of this host. */
bool iso_host_names_rdma_device(const char *list);

/* Raises the soft limit on pinned memory to the hard one, and returns it; SIZE_MAX if nothing
 * limits this process. */
size_t iso_host_pin_limit(void);

/* Whether fork gives the child its own copy of pinned pages, so that the parent keeps its own. */
bool iso_host_copies_pinned_pages(void);

/* Raises the soft limit, as far as the hard one allows, to leave room for that many more. */
void iso_host_allow_descriptors(size_t more);
size_t iso_host_descriptor_limit(void);

#endif
