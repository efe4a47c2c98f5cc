/* PE 0 sends more active messages than there is room for, to a PE that is in a barrier and so runs
 * no handlers. */
#include "case.h"

static void ignore(const void *message, size_t bytes, int source, void *arg)
{
    (void)message, (void)bytes, (void)source, (void)arg;
}

int main(void)
{
    static char message[1024];
    shmemx_am_t am;
    int me = start();
    NEED(shmemx_am_create(SHMEM_TEAM_WORLD, ignore, NULL, &am) == 0);
    ready();
    for (int i = 0; me == 0 && i < 100000; i++)
        shmemx_am_send(am, message, sizeof message, 1); /* @send */
    shmem_barrier_all();                                /* @barrier */
    shmemx_am_destroy(am);
    return finish();
}
