/* Main has ended, and the last thread finalizes. On PE 0 it loses its core whenever it has woken
 * another thread, so the library's threads end long before they are joined. */
#include "neighbour.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/syscall.h>

static pthread_t main_thread;
static _Thread_local bool is_slow;

/* Stands in for the C library's. */
long syscall(long call, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list list;
    va_start(list, call);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    long result = real(call, words[0], words[1], words[2], words[3], words[4], words[5]);
    int error = errno;
    if (is_slow && call == SYS_futex && ((int)words[1] & FUTEX_CMD_MASK) == FUTEX_WAKE)
        usleep(100000);
    errno = error;
    return result;
}

static void *go_on(void *unused)
{
    CHECK(pthread_join(main_thread, NULL) == 0);
    exchange();
    is_slow = shmem_my_pe() == 0;
    finish();
    return unused;
}

int main(void)
{
    pthread_t other;
    main_thread = pthread_self();
    shmem_init();
    CHECK(pthread_create(&other, NULL, go_on, NULL) == 0);
    pthread_exit(NULL);
}
