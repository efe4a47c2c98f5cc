/* Whether UCX will find an RDMA network here, as far as can be told without loading it. */
#include <glob.h>
#include <string.h>
#include <strings.h>

#include "base/arith.h"
#include "base/os.h"
#include "transport/host.h"
#include "transport/site.h"
#include "transport/ucx/state.h"

/* Many Ethernet cards appear as RDMA devices, plugged in or not, and a container sees its host's.
 */
static bool has_active_port(void)
{
    glob_t found;
    bool is_active = false;
    if (glob("/sys/class/infiniband/*/ports/*/state", 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc && !is_active; i++) {
            char state[32];
            is_active =
                iso_read_text(found.gl_pathv[i], state, sizeof state) && strstr(state, "ACTIVE");
        }
    globfree(&found);
    if (!is_active)
        return false;
    bool can_be_opened = glob("/dev/infiniband/uverbs*", 0, NULL, &found) == 0;
    globfree(&found);
    return can_be_opened;
}

static bool allows_rdma_transport(const char *list)
{
    static const char *const prefixes[] = {"^", "all", "ib", "rc", "dc", "ud", "srd", "ugni"};
    for (; *(list += strspn(list, ", \\")); list += strcspn(list, ","))
        for (size_t i = 0; i < ISO_COUNT(prefixes); i++)
            if (strncasecmp(list, prefixes[i], strlen(prefixes[i])) == 0)
                return true;
    return false;
}

static bool is_offered(void)
{
    if (!has_active_port())
        return false;
    const char *transports = iso_site_value("UCX_TLS");
    const char *devices = iso_site_value("UCX_NET_DEVICES");
    return (!transports || allows_rdma_transport(transports)) &&
           (!devices || strchr(devices, '^') || strcasecmp(devices, "all") == 0 ||
            iso_host_names_rdma_device(devices));
}

size_t iso_ucx_low_pin_limit(void)
{
    size_t limit = is_offered() ? iso_host_pin_limit() : SIZE_MAX;
    return limit < ISO_UCX_OWN_PINNING ? iso_max(limit, 1) : 0;
}

bool iso_ucx_probe(void)
{
    return is_offered() && iso_host_pin_limit() >= ISO_UCX_OWN_PINNING;
}
