/* Semaphores and barriers, at which the threads of one PE meet, or those of several. */
#include <pthread.h>
#include <semaphore.h>

#include "runtime/inspect/race/program/next.h"

/* How glibc's begin, since 2.23. Only the PE that initialised one could know this otherwise. */
struct __attribute__((may_alias)) glibc_semaphore {
    uint64_t value;
    int is_shared;
};

struct __attribute__((may_alias)) glibc_barrier {
    unsigned arrivals, round, threads;
    int is_shared;
};

static uint64_t number_of_semaphore(const sem_t *semaphore)
{
    return ((const struct glibc_semaphore *)semaphore)->is_shared
               ? isoheap_race_number_in_job(semaphore)
               : 0;
}

static int taken(int result, const sem_t *semaphore)
{
    uint64_t number = result == 0 ? number_of_semaphore(semaphore) : 0;
    if (number)
        isoheap_race_acquire_from_job(number);
    return acquired(result, semaphore);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved */

int sem_post(sem_t *semaphore)
{
    uint64_t number = number_of_semaphore(semaphore);
    release(semaphore);
    if (number)
        isoheap_race_release_to_job(number);
    return NEXT(sem_post)(semaphore);
}

int sem_wait(sem_t *semaphore)
{
    return taken(NEXT(sem_wait)(semaphore), semaphore);
}

int sem_getvalue(sem_t *semaphore, int *value)
{
    return taken(NEXT(sem_getvalue)(semaphore, value), semaphore);
}

int sem_trywait(sem_t *semaphore)
{
    return taken(NEXT(sem_trywait)(semaphore), semaphore);
}

int sem_timedwait(sem_t *semaphore, const struct timespec *until)
{
    return taken(NEXT(sem_timedwait)(semaphore, until), semaphore);
}

#if __GLIBC_PREREQ(2, 30)
int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *until)
{
    return taken(NEXT(sem_clockwait)(semaphore, clock, until), semaphore);
}
#endif

/* The rounds use two objects in turn, so that a thread that is slow to leave one learns nothing of
 * the next. */
int pthread_barrier_wait(pthread_barrier_t *barrier)
{
    const struct glibc_barrier *inside = (const struct glibc_barrier *)barrier;
    unsigned turn = __atomic_load_n(&inside->arrivals, __ATOMIC_RELAXED) / inside->threads % 2;
    const char *object = (const char *)barrier + turn;
    uint64_t number = inside->is_shared ? isoheap_race_number_in_job(object) : 0;
    release(object);
    if (number)
        isoheap_race_release_to_job(number);
    int result = NEXT(pthread_barrier_wait)(barrier);
    if (number)
        isoheap_race_acquire_from_job(number);
    acquire(object);
    return result;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
