/* early_child HOW COMMAND: before shmem_init, rank 1 runs a command or forks a child that starts a
 * job. With "instead", every rank runs the command, and none starts. */
#include "neighbour.h"

#include <sys/wait.h>

/* NOLINTBEGIN(cert-env33-c): running commands is the point */
int main(int argc, char **argv)
{
    CHECK(argc == 3);
    if (is(argv[1], "instead"))
        return system(argv[2]) != 0;
    bool runs = is(getenv("PMIX_RANK"), "1");
    if (runs && is(argv[1], "system"))
        CHECK_EQUAL(system(argv[2]), 0);
    bool is_child = false;
    if (runs && is(argv[1], "fork")) {
        int status;
        pid_t child = fork();
        is_child = child == 0;
        CHECK(is_child || (waitpid(child, &status, 0) == child && status == 0));
    }
    shmem_init();
    CHECK_EQUAL(shmem_n_pes() == 1, is_child);
    exchange();
    return finish();
}
/* NOLINTEND(cert-env33-c) */
