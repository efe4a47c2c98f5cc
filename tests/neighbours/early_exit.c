/* early_exit RANK DELAY: that rank, or with "all" every one, returns 0 before shmem_init. The
 * delay, in milliseconds, is the others' if it is positive, and else the leaver's. */
#include "neighbour.h"

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    bool leaves = is(argv[1], "all") || is(argv[1], getenv("PMIX_RANK"));
    int delay = number(argv[2]);
    if (leaves == (delay < 0))
        usleep(1000 * (unsigned)abs(delay));
    if (leaves)
        return 0;
    shmem_init();
    return finish();
}
