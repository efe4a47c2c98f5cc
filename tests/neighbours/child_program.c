/* child_program HOW COMMAND: the last PE runs a command, and the job goes on. */
#include "neighbour.h"

#include <sys/wait.h>

/* NOLINTBEGIN(cert-env33-c): running commands is the point */
int main(int argc, char **argv, char **first_environment)
{
    CHECK(argc == 3);
    shmem_init();
    bool runs = shmem_my_pe() == shmem_n_pes() - 1;
    if (runs && is(argv[1], "system"))
        CHECK_EQUAL(system(argv[2]), 0);
    if (runs && is(argv[1], "popen")) {
        FILE *child = popen(argv[2], "w");
        CHECK(child && pclose(child) == 0);
    }
    if (runs && is(argv[1], "exec")) {
        int status;
        pid_t child = fork();
        if (child == 0)
            _exit(execle("/bin/sh", "sh", "-c", argv[2], NULL, first_environment));
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    exchange();
    finish();
    fflush(stdout);
    return runs && is(argv[1], "afterwards") ? system(argv[2]) != 0 : 0;
}
/* NOLINTEND(cert-env33-c) */
