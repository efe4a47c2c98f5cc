/* Preloaded, it delays the thread that takes the mutex by which neighbours notice a PE's death. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t *robust;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
    __auto_type next = (__typeof__(&pthread_mutex_init))dlsym(RTLD_NEXT, "pthread_mutex_init");
    int kind;
    if (attributes && pthread_mutexattr_getrobust(attributes, &kind) == 0 &&
        kind == PTHREAD_MUTEX_ROBUST)
        robust = mutex;
    return next(mutex, attributes);
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    __auto_type next = (__typeof__(&pthread_mutex_lock))dlsym(RTLD_NEXT, "pthread_mutex_lock");
    if (mutex == robust)
        sleep(1);
    return next(mutex);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
