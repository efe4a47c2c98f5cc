#include "runtime/boot/pmix/open_mpi.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

static bool hiding;

void iso_pmix_hide_from_open_mpi(void)
{
    hiding = true;
}

__attribute__((visibility("default"))) int PMIx_Initialized(void);

int PMIx_Initialized(void)
{
    Dl_info caller;
    if (hiding && dladdr(__builtin_return_address(0), &caller) && caller.dli_sname &&
        strcmp(caller.dli_sname, "ompi_rte_init") == 0)
        return 0;
    int (*real)(void);
    void *found = dlsym(RTLD_NEXT, "PMIx_Initialized");
    memcpy((void *)&real, (const void *)&found, sizeof real);
    return real ? real() : hiding;
}
