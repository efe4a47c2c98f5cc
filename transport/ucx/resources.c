#include "transport/ucx/resources.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

/* Each "resource" line of UCX's description ends in transport/device. */
char *iso_ucx_list_resources(ucp_context_h context)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    iso_ucx.ucp_context_print_info(context, stream);
    char *list = fclose(stream) == 0 ? calloc(size + 2, 1) : NULL;
    if (list) {
        char *end = stpcpy(list, " ");
        char *rest;
        for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
            if (strstr(line, " resource "))
                end = stpcpy(stpcpy(end, strrchr(line, ' ') + 1), " ");
    }
    free(text);
    return list;
}

bool iso_ucx_lists_rdma(const char *resources)
{
    return strstr(resources, " rc_") || strstr(resources, " dc_") || strstr(resources, " srd/") ||
           strstr(resources, " ugni_rdma/");
}

char *iso_ucx_describe_lanes(ucp_ep_h endpoint)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    iso_ucx.ucp_ep_print_info(endpoint, stream);
    if (fclose(stream) == 0)
        return text;
    free(text);
    return NULL;
}

bool iso_ucx_lanes_order_rma(const char *lanes)
{
    char first_card[100] = "";
    int first_remote = -1;
    for (const char *at = lanes; (at = strstr(at, "lane[")); at++) {
        char resource[sizeof first_card] = " ";
        char uses[200];
        int remote;
        /* NOLINTNEXTLINE(cert-err34-c): the number is only compared with others */
        if (sscanf(at, "%*[^:]: %*[0-9]:%98s md[%*[0-9]] -> md[%d]%199[^\n]", resource + 1, &remote,
                   uses) != 3 ||
            !strstr(uses, " rma"))
            continue;
        char *card = strchr(resource, '/');
        if (!card || !iso_ucx_lists_rdma(resource))
            return false;
        card[strcspn(card, ":.")] = '\0'; /* its ports and paths share its way to memory */
        if (first_card[0] && (strcmp(card, first_card) != 0 || remote != first_remote))
            return false;
        snprintf(first_card, sizeof first_card, "%s", card);
        first_remote = remote;
    }
    return first_card[0];
}

void iso_ucx_describe_endpoint(ucp_ep_h endpoint, int pe)
{
    char *text = iso_ucx_describe_lanes(endpoint);
    struct iso_text lanes = {0};
    const char *at = text ? text : "";
    for (char lane[100]; (at = strstr(at, "lane[")); at++)
        if (sscanf(at, "%*[^:]: %*[0-9]:%99s", lane) == 1 && strrchr(lane, '.')) {
            *strrchr(lane, '.') = '\0'; /* the index of the path */
            iso_text_add(&lanes, "%s%s", lanes.length ? ", " : "", lane);
        }
    iso_debug("traffic to PE %d goes over %s", pe, lanes.chars);
    free(text);
}
