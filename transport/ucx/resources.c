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

/* UCX describes each lane as "lane[0]:  1:tcp/eth0.0 md[1] -> ... am rma_bw#0". */
void iso_ucx_describe_endpoint(ucp_ep_h endpoint, int pe)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return;
    iso_ucx.ucp_ep_print_info(endpoint, stream);
    struct iso_text lanes = {0};
    const char *at = fclose(stream) == 0 ? text : "";
    for (char lane[100]; (at = strstr(at, "lane[")); at++)
        if (sscanf(at, "%*[^:]: %*[0-9]:%99s", lane) == 1 && strrchr(lane, '.')) {
            *strrchr(lane, '.') = '\0'; /* the index of the path */
            iso_text_add(&lanes, "%s%s", lanes.length ? ", " : "", lane);
        }
    iso_debug("traffic to PE %d goes over %s", pe, lanes.chars);
    free(text);
}
