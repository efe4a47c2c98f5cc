/* Threads and their locks. */
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <threads.h>

#include "runtime/inspect/race/program/next.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved */

struct launch {
    void *(*run)(void *);
    int (*run_c11)(void *);
    void *argument;
};

static void end_thread(void *unused)
{
    (void)unused;
    isoheap_race_release((uintptr_t)pthread_self());
}

/* The stack, with the thread-local variables in it, may have been an earlier thread's. */
static void forget_stack(void)
{
    pthread_attr_t attributes;
    void *stack;
    size_t bytes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    if (pthread_attr_getstack(&attributes, &stack, &bytes) == 0)
        isoheap_race_forget(stack, bytes, NULL);
    pthread_attr_destroy(&attributes);
}

static void *run_thread(void *argument)
{
    struct launch launch = *(struct launch *)argument;
    void *result;
    forget_stack();
    isoheap_race_begin_thread();
    acquire(argument);
    free(argument);
    pthread_cleanup_push(end_thread, NULL);
    result = launch.run ? launch.run(launch.argument)
                        : (void *)(intptr_t)launch.run_c11(launch.argument);
    pthread_cleanup_pop(true);
    return result;
}

static int launch_thread(pthread_t *thread, const pthread_attr_t *attributes, struct launch launch)
{
    struct launch *copy = malloc(sizeof *copy);
    if (!copy)
        return EAGAIN;
    *copy = launch;
    release(copy);
    int error = NEXT(pthread_create)(thread, attributes, run_thread, copy);
    if (error)
        free(copy);
    return error;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument)
{
    if (!isoheap_race_create_thread(CALLER))
        return NEXT(pthread_create)(thread, attributes, run, argument);
    return launch_thread(thread, attributes, (struct launch){run, NULL, argument});
}

int pthread_join(pthread_t thread, void **result)
{
    return acquired(NEXT(pthread_join)(thread, result), (void *)thread);
}

int pthread_tryjoin_np(pthread_t thread, void **result)
{
    return acquired(NEXT(pthread_tryjoin_np)(thread, result), (void *)thread);
}

int pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *until)
{
    return acquired(NEXT(pthread_timedjoin_np)(thread, result, until), (void *)thread);
}

#if __GLIBC_PREREQ(2, 31)
int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock,
                         const struct timespec *until)
{
    return acquired(NEXT(pthread_clockjoin_np)(thread, result, clock, until), (void *)thread);
}
#endif

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    return acquired(NEXT(pthread_mutex_lock)(mutex), mutex);
}

int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    return acquired(NEXT(pthread_mutex_trylock)(mutex), mutex);
}

int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *until)
{
    return acquired(NEXT(pthread_mutex_timedlock)(mutex, until), mutex);
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    release(mutex);
    return NEXT(pthread_mutex_unlock)(mutex);
}

/* dlsym would find x86's first version of the two waits, which takes another type. */
static void *current_version(const char *name)
{
    void *function = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
    return function ? function : dlsym(RTLD_NEXT, name);
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    release(mutex);
    int result = ((__typeof__(&pthread_cond_wait))current_version(__func__))(condition, mutex);
    acquire(mutex);
    return result;
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                           const struct timespec *until)
{
    release(mutex);
    int result =
        ((__typeof__(&pthread_cond_timedwait))current_version(__func__))(condition, mutex, until);
    acquire(mutex);
    return result;
}

#if __GLIBC_PREREQ(2, 30)
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *until)
{
    release(mutex);
    int result = NEXT(pthread_cond_clockwait)(condition, mutex, clock, until);
    acquire(mutex);
    return result;
}

int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *until)
{
    return acquired(NEXT(pthread_mutex_clocklock)(mutex, clock, until), mutex);
}

int pthread_rwlock_clockrdlock(pthread_rwlock_t *lock, clockid_t clock,
                               const struct timespec *until)
{
    return acquired(NEXT(pthread_rwlock_clockrdlock)(lock, clock, until), lock);
}

int pthread_rwlock_clockwrlock(pthread_rwlock_t *lock, clockid_t clock,
                               const struct timespec *until)
{
    return acquired(NEXT(pthread_rwlock_clockwrlock)(lock, clock, until), lock);
}
#endif

int pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
    return acquired(NEXT(pthread_rwlock_rdlock)(lock), lock);
}

int pthread_rwlock_tryrdlock(pthread_rwlock_t *lock)
{
    return acquired(NEXT(pthread_rwlock_tryrdlock)(lock), lock);
}

int pthread_rwlock_wrlock(pthread_rwlock_t *lock)
{
    return acquired(NEXT(pthread_rwlock_wrlock)(lock), lock);
}

int pthread_rwlock_trywrlock(pthread_rwlock_t *lock)
{
    return acquired(NEXT(pthread_rwlock_trywrlock)(lock), lock);
}

int pthread_rwlock_timedrdlock(pthread_rwlock_t *lock, const struct timespec *until)
{
    return acquired(NEXT(pthread_rwlock_timedrdlock)(lock, until), lock);
}

int pthread_rwlock_timedwrlock(pthread_rwlock_t *lock, const struct timespec *until)
{
    return acquired(NEXT(pthread_rwlock_timedwrlock)(lock, until), lock);
}

int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    release(lock);
    return NEXT(pthread_rwlock_unlock)(lock);
}

int pthread_spin_lock(pthread_spinlock_t *lock)
{
    return acquired(NEXT(pthread_spin_lock)(lock), lock);
}

int pthread_spin_trylock(pthread_spinlock_t *lock)
{
    return acquired(NEXT(pthread_spin_trylock)(lock), lock);
}

int pthread_spin_unlock(pthread_spinlock_t *lock)
{
    release(lock);
    return NEXT(pthread_spin_unlock)(lock);
}

static _Thread_local struct {
    pthread_once_t *control;
    void (*run)(void);
} once;

static void run_once(void)
{
    pthread_once_t *control = once.control; /* the function may use another */
    once.run();
    release(control);
}

int pthread_once(pthread_once_t *control, void (*run)(void))
{
    once.control = control;
    once.run = run;
    return acquired(NEXT(pthread_once)(control, run_once), control);
}

/* The C library builds C11's threads on its own inner names for the above. */

int thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
    isoheap_race_create_thread(CALLER);
    return launch_thread(thread, NULL, (struct launch){NULL, run, argument}) ? thrd_error
                                                                             : thrd_success;
}

int thrd_join(thrd_t thread, int *result)
{
    return acquired(NEXT(thrd_join)(thread, result), (void *)thread);
}

int mtx_lock(mtx_t *mutex)
{
    return acquired(NEXT(mtx_lock)(mutex), mutex);
}

int mtx_trylock(mtx_t *mutex)
{
    return acquired(NEXT(mtx_trylock)(mutex), mutex);
}

int mtx_timedlock(mtx_t *mutex, const struct timespec *until)
{
    return acquired(NEXT(mtx_timedlock)(mutex, until), mutex);
}

int mtx_unlock(mtx_t *mutex)
{
    release(mutex);
    return NEXT(mtx_unlock)(mutex);
}

int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    release(mutex);
    return acquired(NEXT(cnd_wait)(condition, mutex), mutex);
}

int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *until)
{
    release(mutex);
    int result = NEXT(cnd_timedwait)(condition, mutex, until);
    acquire(mutex);
    return result;
}

void call_once(once_flag *flag, void (*run)(void))
{
    pthread_once((pthread_once_t *)flag, run);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
