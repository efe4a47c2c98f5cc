/* Prints the NUMA nodes that each PE's heap and statics prefer, as masks, asking through the
 * mappings of its neighbour. With "old", the kernel acts like one from before Linux 5.15.
 * With "interleave", PE 1 has that policy, as numactl gives it, and a 1 says that the memory has
 * it. */
#include "probe.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/mempolicy.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static long variable;
static int is_old_kernel;
static int interleaves;

static unsigned long preferred_nodes(const void *object)
{
    unsigned long nodes[16] = {0};
    int mode;
    CHECK(syscall(SYS_get_mempolicy, &mode, nodes, 8 * sizeof nodes, shmem_ptr(object, next_pe()),
                  MPOL_F_ADDR) == 0);
    CHECK(mode != MPOL_BIND); /* a full node must overflow */
    CHECK(!is_old_kernel || mode <= MPOL_LOCAL);
    return interleaves ? mode == MPOL_INTERLEAVE : nodes[0];
}

static void refuse_newer_policies(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mbind, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, MPOL_LOCAL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

int main(int argc, char **argv)
{
    is_old_kernel = argc > 1 && strcmp(argv[1], "old") == 0;
    if (is_old_kernel)
        refuse_newer_policies();
    interleaves = argc > 1 && strcmp(argv[1], "interleave") == 0;
    const char *rank = getenv("PMIX_RANK");
    if (interleaves && rank && strcmp(rank, "1") == 0)
        CHECK(syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, &(unsigned long){1}, 64) == 0);
    shmem_init();
    char *block = shmem_calloc(GIB, 1);
    printf("PE %d: %lu %lu %lu\n", next_pe(), preferred_nodes(block),
           preferred_nodes(block + GIB - 1), preferred_nodes(&variable));
    shmem_finalize();
    return 0;
}
