/* Preloaded: counts what the process asks of PMIx, and prints "counts PE FENCES GETS BYTES" at its
 * end. The bytes are those put for other nodes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pmix.h>
#include <stdio.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static size_t fences, gets, bytes;

pmix_status_t PMIx_Fence(const pmix_proc_t procs[], size_t nprocs, const pmix_info_t info[],
                         size_t ninfo)
{
    fences++;
    return REAL(PMIx_Fence)(procs, nprocs, info, ninfo);
}

pmix_status_t PMIx_Fence_nb(const pmix_proc_t procs[], size_t nprocs, const pmix_info_t info[],
                            size_t ninfo, pmix_op_cbfunc_t cbfunc, void *cbdata)
{
    Dl_info caller;
    if (!dladdr(__builtin_return_address(0), &caller) || !strstr(caller.dli_fname, "libpmix"))
        fences++; /* PMIx's own is part of a PMIx_Fence */
    return REAL(PMIx_Fence_nb)(procs, nprocs, info, ninfo, cbfunc, cbdata);
}

pmix_status_t PMIx_Get(const pmix_proc_t *proc, const char key[], const pmix_info_t info[],
                       size_t ninfo, pmix_value_t **val)
{
    __atomic_fetch_add(&gets, 1, __ATOMIC_RELAXED);
    return REAL(PMIx_Get)(proc, key, info, ninfo, val);
}

pmix_status_t PMIx_Put(pmix_scope_t scope, const char key[], pmix_value_t *val)
{
    if (scope != PMIX_LOCAL && val->type == PMIX_BYTE_OBJECT)
        bytes += val->data.bo.size;
    return REAL(PMIx_Put)(scope, key, val);
}

__attribute__((destructor)) static void report(void)
{
    const char *rank = getenv("PMIX_RANK");
    if (rank && gets > 0)
        printf("counts %s %zu %zu %zu\n", rank, fences, gets, bytes);
}
