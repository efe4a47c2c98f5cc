/* Whether this host has a card that libfabric is best for, as far as can be told without it. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "transport/ofi/link.h"

static bool exists(const char *pattern)
{
    glob_t found;
    bool does = glob(pattern, 0, NULL, &found) == 0;
    globfree(&found);
    return does;
}

static bool is_allowed(const char *provider)
{
    const char *list = getenv("FI_PROVIDER");
    return !list || !list[0] || (strcasestr(list, provider) != NULL) != (list[0] == '^');
}

bool iso_ofi_probe(void)
{
    /* A container sees its host's cards in /sys, whether or not it may open them. */
    static const struct {
        const char *provider;
        const char *card;
        const char *device;
    } kinds[] = {
        {"cxi", "/dev/cxi[0-9]*", "/dev/cxi[0-9]*"},
        {"efa", "/sys/bus/pci/drivers/efa/*/infiniband", "/dev/infiniband/uverbs*"},
        {"opx", "/dev/hfi1_[0-9]*", "/dev/hfi1_[0-9]*"},
    };
    for (size_t i = 0; i < ISO_COUNT(kinds); i++)
        if (is_allowed(kinds[i].provider) && exists(kinds[i].card) && exists(kinds[i].device))
            return true;
    return false;
}
