/* Checks that nothing has taken a signal. Then PE 1 stops, as if its host had died. */
#include <shmem.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

int main(void)
{
    static char data[1 << 20];
    static int may_stop;
    shmem_init();
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction action;
        CHECK(sigaction(number, NULL, &action) == 0);
        CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    }
    shmem_putmem(data, data, sizeof data, !shmem_my_pe());
    shmem_barrier_all();
    /* Only when told: on leaving the barrier, PE 1's part of it may not have been sent yet. */
    if (shmem_my_pe() == 1) {
        shmem_int_wait_until(&may_stop, SHMEM_CMP_EQ, 1);
        raise(SIGSTOP);
    }
    puts("no handlers");
    fflush(stdout);
    shmem_int_p(&may_stop, 1, 1);
    for (;;) {
        shmem_putmem(data, data, sizeof data, 1);
        shmem_quiet();
    }
}
