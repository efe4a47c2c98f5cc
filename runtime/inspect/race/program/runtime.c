/* What else the C and C++ libraries order: streams' locks, local statics, signals that a thread
 * waits for, and memory that passes between threads through mmap. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "runtime/inspect/race/program/next.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved */

void flockfile(FILE *stream)
{
    NEXT(flockfile)(stream);
    acquire(stream);
}

int ftrylockfile(FILE *stream)
{
    return acquired(NEXT(ftrylockfile)(stream), stream);
}

void funlockfile(FILE *stream)
{
    release(stream);
    NEXT(funlockfile)(stream);
}

static const char signals;

int pthread_kill(pthread_t thread, int number)
{
    release(&signals);
    return NEXT(pthread_kill)(thread, number);
}

int pthread_sigqueue(pthread_t thread, int number, const union sigval value)
{
    release(&signals);
    return NEXT(pthread_sigqueue)(thread, number, value);
}

int kill(pid_t process, int number)
{
    if (process == getpid())
        release(&signals);
    return NEXT(kill)(process, number);
}

int sigqueue(pid_t process, int number, const union sigval value)
{
    if (process == getpid())
        release(&signals);
    return NEXT(sigqueue)(process, number, value);
}

int sigwait(const sigset_t *set, int *number)
{
    return acquired(NEXT(sigwait)(set, number), &signals);
}

int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    int number = NEXT(sigwaitinfo)(set, info);
    acquired(number <= 0, &signals);
    return number;
}

int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *longest)
{
    int number = NEXT(sigtimedwait)(set, info, longest);
    acquired(number <= 0, &signals);
    return number;
}

/* Only the program's own calls, which the linker sends here: the library unmaps far larger ranges.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the toolchain's names */
int __wrap_munmap(void *start, size_t bytes)
{
    isoheap_race_forget(start, bytes, NULL);
    return munmap(start, bytes);
}

/* A guard's first byte says that its variable is ready, and the compiler reads that as an atomic.
 * The second is a lock here: a C++ library that is linked statically would not be there to call. */
int __cxa_guard_acquire(bool *guard)
{
    while (__atomic_exchange_n(&guard[1], true, __ATOMIC_ACQUIRE))
        nanosleep(&(struct timespec){0, 20000}, NULL);
    acquire(guard);
    if (!__atomic_load_n(&guard[0], __ATOMIC_ACQUIRE))
        return 1;
    __atomic_store_n(&guard[1], false, __ATOMIC_RELEASE);
    return 0;
}

void __cxa_guard_abort(bool *guard)
{
    release(guard);
    __atomic_store_n(&guard[1], false, __ATOMIC_RELEASE);
}

void __cxa_guard_release(bool *guard)
{
    release(guard);
    __atomic_store_n(&guard[0], true, __ATOMIC_RELEASE);
    __atomic_store_n(&guard[1], false, __ATOMIC_RELEASE);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
