/* The executable names only a library, which ends the job with status 5. */
void end_job(void);

#ifdef LIBRARY
#include <shmem.h>

void end_job(void)
{
    shmem_init();
    shmem_global_exit(5);
}
#else
int main(void)
{
    end_job();
    return 0;
}
#endif
