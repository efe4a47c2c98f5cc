/* Open MPI 5 skips its own PMIx_Init if PMIx says that it is initialized, and so never learns its
 * rank: MPI_Init would fail after shmem_init. PMIx counts its initializations, so that one caller
 * is told to go ahead. Everybody else gets PMIx's answer. */
#include <dlfcn.h>
#include <string.h>

#include "runtime/boot/boot.h"

static bool hiding;

void iso_boot_hide_from_open_mpi(void)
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
