/* job [kill|_exit|global_exit|orphan]: PE 0 prints the sizes of the job and of its node. Then the
 * last PE may end in that way, or kill the launcher, while the others wait for nothing. */
#include "job.h"

int main(int argc, char **argv)
{
    shmem_init();
    work(argc > 1 ? argv[1] : "");
    shmem_finalize();
    return 0;
}
