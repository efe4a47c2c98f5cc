/* Preloaded, this is a launcher that must fetch a peer's address from a host that it has lost. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pmix.h>
#include <string.h>
#include <unistd.h>

pmix_status_t PMIx_Get(const pmix_proc_t *proc, const char key[], const pmix_info_t info[],
                       size_t ninfo, pmix_value_t **val)
{
    __typeof__(&PMIx_Get) real = (__typeof__(real))dlsym(RTLD_NEXT, "PMIx_Get");
    if (key && strstr(key, ".link"))
        for (;;)
            pause();
    return real(proc, key, info, ninfo, val);
}
