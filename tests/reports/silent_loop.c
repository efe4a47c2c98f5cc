/* The iterations of a loop wait for a flag that nobody sets, in a wrapper. */
#include "case.h"

#include <shmemx.h>

static long flag;

static __attribute__((noinline)) void await_flag(void)
{
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
}

static void body(size_t i, void *unused)
{
    (void)unused;
    await_flag(); /* @body */
    printf("%zu\n", i);
}

int main(void)
{
    start();
    ready();
    shmemx_forall(3, body, NULL); /* @loop */
    return finish();
}
