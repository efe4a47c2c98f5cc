/* The link over UCX. Nothing outside this folder knows UCX's headers. */
#ifndef ISO_UCX_LINK_H
#define ISO_UCX_LINK_H

#include "transport/link.h"

extern const struct iso_link_driver iso_ucx_driver;

#endif
