/* A child sees the statics as they were at the fork, and neither side sees the other's later
 * writes. A large untouched array costs no memory throughout. */
#include "probe.h"

#include <sys/wait.h>

static volatile long initialised = 1;
static long words[2];
static char vast[GIB];

static void check_small(void)
{
    CHECK(proc_bytes("/proc/self/status", "RssShmem:") < 32 * MIB);
    CHECK(proc_bytes("/proc/self/status", "VmHWM:") < 128 * MIB);
}

static void wait_for_success(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static _Noreturn void be_the_child(int go_ahead)
{
    char byte;
    bool right = read(go_ahead, &byte, 1) == 1 && initialised == 2 && vast[GIB / 2] == 3 &&
                 vast[GIB / 4] == 4;
    initialised = -1;
    vast[GIB / 2] = -1;
    pid_t grandchild = fork();
    if (grandchild == 0)
        _exit(initialised != -1);
    wait_for_success(grandchild);
    exit(!right); /* runs the exit handlers, which must leave the job alone */
}

int main(void)
{
    int ends[2];
    vast[GIB / 2] = 3;
    shmem_init();
    CHECK(shmem_ptr(vast, next_pe()) != NULL);
    CHECK(resident(vast, GIB) < 8 * MIB);
    initialised = 2;
    shmem_char_p(&vast[GIB / 4], 4, next_pe()); /* a page that its owner has never touched */
    shmem_barrier_all();

    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0)
        be_the_child(ends[0]);
    initialised = 5;
    CHECK(write(ends[1], "", 1) == 1);
    wait_for_success(child);
    CHECK_EQUAL(WEXITSTATUS(system("exit 7")), 7); /* NOLINT(cert-env33-c): what is tested */

    CHECK(initialised == 5 && vast[GIB / 2] == 3);
    check_ends(words, sizeof words);
    CHECK(resident(vast, GIB) < 8 * MIB);
    check_small();
    shmem_finalize();
    return 0;
}
