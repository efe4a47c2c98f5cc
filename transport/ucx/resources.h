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

/* Whether such a list has a transport whose puts and gets the card makes. */
bool iso_ucx_lists_rdma(const char *resources);

/* From malloc, or NULL. A lane reads "lane[0]:  1:rc_mlx5/mlx5_0:1.0 md[1] -> md[1]/ib rma_bw#0".
 */
char *iso_ucx_describe_lanes(ucp_ep_h endpoint);

/* Whether all the lanes for RMA are a card's own, and join the same two cards. UCX chooses among
 * them for each operation, so otherwise a get could pass a put. */
bool iso_ucx_lanes_order_rma(const char *lanes);

#endif
