/* The functions that the detector stands in for stay as safe as the C library's. */
#include <dlfcn.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "check.h"

#define POSTS 200

static sem_t *semaphore;
static volatile sig_atomic_t posts;

static void post(int signal)
{
    (void)signal;
    if (posts < POSTS) /* or on a slow machine, main might never get to see that */
        posts = posts + (sem_post(semaphore) == 0);
}

int main(void)
{
    shmem_init();
    if (!dlopen("libmissing.so", RTLD_NOW))
        fprintf(stderr, "cannot load %s\n", dlerror());
    semaphore =
        mmap(NULL, sizeof *semaphore, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(sem_init(semaphore, 1, 0) == 0 && signal(SIGALRM, post) != SIG_ERR);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL) == 0);
    while (posts < POSTS) {
        void *volatile block = malloc(5000);
        free(block);
    }
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
    shmem_finalize();
    return 0;
}
