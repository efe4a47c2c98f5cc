/* A harmless overrun is suppressed by a line that was pasted from a web page, and so has no-break
 * spaces (U+00A0): before the kind, after the colon, or before the comment. */
#include "case.h"

APART void exchange_halos(char *block)
{
    char copy[64];
    shmem_getmem(copy, block, 41, 1);
    shmem_quiet();
}

int main(void)
{
    int me = start();
    char *block = shmem_calloc(40, 1);
    if (me == 0)
        exchange_halos(block);
    shmem_free(block);
    return finish();
}
