/* The driver in a build without libfabric, so that a job which wants it is told why it cannot. */
#include "transport/ofi/link.h"

static const char *version(void)
{
    return "not built in";
}

static iso_status open_link(const struct iso_link_config *config, struct iso_link **made)
{
    (void)config, (void)made;
    return iso_fail(
        "Isoheap was built without libfabric; install libfabric-dev, and build it again");
}

const struct iso_link_driver iso_ofi_driver = {"ofi",   "libfabric", iso_ofi_probe,
                                               version, open_link,   .needs_network = true};
