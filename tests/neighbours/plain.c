/* plain PES [LINGERER]: an ordinary job of so many PEs, one of which may be slow to exit. */
#include "neighbour.h"

int main(int argc, char **argv)
{
    shmem_init();
    CHECK_EQUAL(shmem_n_pes(), number(argv[1]));
    bool lingers = argc > 2 && shmem_my_pe() == number(argv[2]);
    exchange();
    finish();
    if (lingers)
        usleep(400000);
    return 0;
}
