/* Which of libfabric's providers and cards a PE takes, and what is known of each beyond what it
 * says of itself. */
#ifndef ISO_OFI_PROVIDERS_H
#define ISO_OFI_PROVIDERS_H

#include "transport/link.h"
#include "transport/ofi/library.h"

struct iso_ofi_provider {
    const char *name;     /* without the layers above it */
    bool has_own_network; /* rather than ports that anybody can reach */
    bool has_rma;         /* that the card makes; an emulated put may store a word twice */
    bool misses_events;
};

const struct iso_ofi_provider *iso_ofi_provider_of(const struct fi_info *info);

/* These give lists for fi_freeinfo. The first has all that could carry messages, and the second
 * what this PE should open. */
iso_status iso_ofi_list(const struct iso_link_config *config, struct fi_info **all);
iso_status iso_ofi_choose(const struct iso_link_config *config, struct fi_info **chosen);

/* The best of a list, or NULL. The PEs of a host spread over cards that are equally good. */
const struct fi_info *iso_ofi_best(const struct iso_link_config *config,
                                   const struct fi_info *list);

#endif
