/* Semaphores and barriers, at which the threads of one PE meet, or those of several. */
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

/* PEs map an object at different addresses, so its number comes from its place in the mapped file.
 * It is 0 in private memory. The stream's functions are the C library's own, which order nothing.
 */
static uint64_t number_in_job(const void *object)
{
    if (!isoheap_race_follows_caller())
        return 0;
    int cause = errno;
    uint64_t number = 0, address = (uintptr_t)object;
    char *line = NULL;
    size_t room = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    while (maps && NEXT(getdelim)(&line, &room, '\n', maps) > 0) {
        char *at; /* in "start-end rw-s offset major:minor inode" */
        uint64_t start = strtoull(line, &at, 16);
        if (address >= strtoull(at + 1, &at, 16))
            continue;
        bool is_shared = at[4] == 's';
        uint64_t offset = strtoull(at + 5, &at, 16) + (address - start);
        uint64_t inode = strtoull(strchr(at + 1, ' '), NULL, 10);
        number = is_shared ? inode * 0x9e3779b97f4a7c15 + offset : 0;
        break;
    }
    free(line);
    if (maps)
        NEXT(fclose)(maps);
    errno = cause;
    return number;
}

static uint64_t number_of_semaphore(const sem_t *semaphore)
{
    return ((const struct glibc_semaphore *)semaphore)->is_shared ? number_in_job(semaphore) : 0;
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
    uint64_t number = inside->is_shared ? number_in_job(object) : 0;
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
