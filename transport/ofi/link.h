/* The link over libfabric, for Slingshot, Omni-Path and EFA. */
#ifndef ISO_OFI_LINK_H
#define ISO_OFI_LINK_H

#include "transport/link.h"

extern const struct iso_link_driver iso_ofi_driver ISO_HIDDEN;

/* probe.c, which a build without libfabric has too. */
bool iso_ofi_probe(void);

#endif
