/* Checks that nothing has taken a signal. Then PE 1 stops, as if its host had died. */
#include <shmem.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

int main(void)
{
    static char data[1 << 20];
    shmem_init();
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction action;
        CHECK(sigaction(number, NULL, &action) == 0);
        CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    }
    shmem_putmem(data, data, sizeof data, !shmem_my_pe());
    shmem_barrier_all();
    if (shmem_my_pe() == 1)
        raise(SIGSTOP);
    puts("no handlers");
    fflush(stdout);
    for (;;) {
        shmem_putmem(data, data, sizeof data, 1);
        shmem_quiet();
    }
}
