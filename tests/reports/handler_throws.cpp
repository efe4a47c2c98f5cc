/* An active message's handler throws. The caller of shmemx_am_poll catches it, and goes on. */
#include <stdexcept>

#include "case.h"

static int handled;

static void take_order(const void *message, size_t, int, void *)
{
    handled++;
    if (*static_cast<const long *>(message) == 1)
        throw std::runtime_error("out of stock");
}

int main()
{
    shmemx_am_t am;
    int me = start();
    NEED(shmemx_am_create(SHMEM_TEAM_WORLD, take_order, nullptr, &am) == 0);
    for (long order = 0; me == 0 && order < 3; order++)
        shmemx_am_send(am, &order, sizeof order, 1);
    for (bool caught = me == 0; !caught;) {
        try {
            shmemx_am_poll();
        } catch (const std::runtime_error &) {
            caught = true;
        }
    }
    shmemx_am_drain(SHMEM_TEAM_WORLD);
    NEED(handled == (me == 1 ? 3 : 0));
    shmemx_am_destroy(am);
    return finish();
}
