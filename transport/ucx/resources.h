/* A workaround: UCP has no call that lists its transports and devices, so this reads what it prints
 * of them; and as that takes a running context, context.c starts an unusual host's twice. It can go
 * when UCP can be asked before it starts. */
#ifndef ISO_UCX_RESOURCES_H
#define ISO_UCX_RESOURCES_H

#include "transport/ucx/library.h"

/* Each as transport/device, with a space on either side. From malloc, or NULL. */
char *iso_ucx_list_resources(ucp_context_h context);

/* Says, as a debugging message, which of them an endpoint uses. */
void iso_ucx_describe_endpoint(ucp_ep_h endpoint, int pe);

#endif
