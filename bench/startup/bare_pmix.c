/* The floor for start-up: the least that any job must ask of a PMIx launcher. */
#define _GNU_SOURCE /* PMIx's headers use strdup, setenv and strncasecmp */
#include <pmix.h>
#include <stdio.h>

int main(void)
{
    pmix_proc_t self;

    pmix_status_t status = PMIx_Init(&self, NULL, 0);
    if (status == PMIX_SUCCESS)
        status = PMIx_Fence(NULL, 0, NULL, 0);
    if (status == PMIX_SUCCESS)
        status = PMIx_Finalize(NULL, 0);
    if (status != PMIX_SUCCESS) {
        fprintf(stderr, "bare_pmix: %s; run it under mpirun\n", PMIx_Error_string(status));
        return 1;
    }
    return 0;
}
