#ifndef TESTS_JOB_H
#define TESTS_JOB_H

#include "../interop/exchange.h"

#include <shmemx.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static inline void work(const char *ending)
{
    exchange();
    CHECK(shmemx_team_world() == SHMEM_TEAM_WORLD && shmemx_team_shared() == SHMEM_TEAM_SHARED);
    CHECK(shmemx_ctx_default() == SHMEM_CTX_DEFAULT);
    if (shmem_my_pe() == 0)
        printf("%d PEs, %d here\n", shmem_n_pes(), shmem_team_n_pes(SHMEM_TEAM_SHARED));
    fflush(stdout);
    shmem_barrier_all();
    if (!*ending)
        return;
    if (shmem_my_pe() == shmem_n_pes() - 1) {
        if (strcmp(ending, "kill") == 0)
            raise(SIGKILL);
        else if (strcmp(ending, "_exit") == 0)
            _exit(0);
        else if (strcmp(ending, "global_exit") == 0)
            shmem_global_exit(7);
        else
            kill(getppid(), SIGKILL);
    }
    for (;;)
        pause();
}

#endif
