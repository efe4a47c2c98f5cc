/* Prints the NUMA nodes that each PE's heap and statics prefer, as masks, asking through the
 * mappings of its neighbour. */
#include "probe.h"

#include <linux/mempolicy.h>
#include <sys/syscall.h>

static long variable;

static unsigned long preferred_nodes(const void *object)
{
    unsigned long nodes[16] = {0};
    int mode;
    CHECK(syscall(SYS_get_mempolicy, &mode, nodes, 8 * sizeof nodes, shmem_ptr(object, next_pe()),
                  MPOL_F_ADDR) == 0);
    CHECK(mode != MPOL_BIND); /* a full node must overflow */
    return nodes[0];
}

int main(void)
{
    shmem_init();
    char *block = shmem_calloc(GIB, 1);
    printf("PE %d: %lu %lu %lu\n", next_pe(), preferred_nodes(block),
           preferred_nodes(block + GIB - 1), preferred_nodes(&variable));
    shmem_finalize();
    return 0;
}
