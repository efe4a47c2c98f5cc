/* Preloaded into one PE, this makes it and the others see each other as Isoheap 9.9.9. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pmix.h>
#include <shmemx.h>
#include <string.h>

static void disguise(const pmix_value_t *value)
{
    if (value->type != PMIX_BYTE_OBJECT)
        return;
    char *version =
        memmem(value->data.bo.bytes, value->data.bo.size, ISOHEAP_VERSION, sizeof ISOHEAP_VERSION);
    if (version)
        memcpy(version, "9.9.9", sizeof "9.9.9");
}

pmix_status_t PMIx_Put(pmix_scope_t scope, const char key[], pmix_value_t *val)
{
    __typeof__(&PMIx_Put) real = (__typeof__(real))dlsym(RTLD_NEXT, "PMIx_Put");
    disguise(val);
    return real(scope, key, val);
}

pmix_status_t PMIx_Get(const pmix_proc_t *proc, const char key[], const pmix_info_t info[],
                       size_t ninfo, pmix_value_t **val)
{
    __typeof__(&PMIx_Get) real = (__typeof__(real))dlsym(RTLD_NEXT, "PMIx_Get");
    pmix_status_t status = real(proc, key, info, ninfo, val);
    if (status == PMIX_SUCCESS)
        disguise(*val);
    return status;
}
