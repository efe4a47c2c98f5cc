#include "runtime/job/sudden_exit.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "base/next_function.h"
#include "base/os.h"
#include "runtime/comm/threads.h"
#include "runtime/exit/global_exit.h"

#define EXPORTED __attribute__((visibility("default"), weak))

/* The caller may be a signal handler that holds a lock which the stop needs. */
#define STOP_TIME (10 * ISO_SECOND)

enum state {
    FORBIDDEN,
    ALLOWED,
    STOPPING,
    STOPPED
};

static struct {
    uint32_t state;
    pid_t process; /* that has the thread; a forked child has no connection either */
    struct iso_boot *boot;
} sudden;

/* The C library's, or those of a tool that comes after this library. */
static struct {
    void (*exit)(int status);
    int (*execve)(const char *path, char *const argv[], char *const envp[]);
    int (*execvpe)(const char *file, char *const argv[], char *const envp[]);
    int (*fexecve)(int fd, char *const argv[], char *const envp[]);
    int (*daemon)(int keeps_folder, int keeps_streams);
    void (*closefrom)(int first);
} next;

static uint32_t state(void)
{
    return __atomic_load_n(&sudden.state, __ATOMIC_ACQUIRE);
}

static void *stop_when_asked(void *unused)
{
    for (uint32_t seen; (seen = state()) != STOPPING;)
        iso_futex_wait(&sudden.state, seen, ISO_FOREVER);
    iso_threads_exclude(0);
    iso_boot_stop(sudden.boot, true);
    __atomic_store_n(&sudden.state, STOPPED, __ATOMIC_RELEASE);
    iso_futex_wake(&sudden.state);
    return unused;
}

static void await_stop(void)
{
    for (uint64_t end = iso_now() + STOP_TIME, now; state() == STOPPING && (now = iso_now()) < end;)
        iso_futex_wait(&sudden.state, STOPPING, end - now);
}

void iso_sudden_exit_allow(struct iso_boot *boot)
{
    pthread_t thread;
    if (sudden.process != getpid()) {
        if (iso_thread_start("leave", stop_when_asked, NULL, &thread) != ISO_OK) {
            iso_debug("the launcher will take _exit or exec for a failure: %s", iso_failure());
            return;
        }
        pthread_detach(thread);
        sudden.boot = boot;
        sudden.process = getpid();
    }
    __atomic_store_n(&sudden.state, ALLOWED, __ATOMIC_RELEASE);
}

bool iso_sudden_exit_forbid(void)
{
    if (sudden.process != getpid())
        return true;
    __sync_bool_compare_and_swap(&sudden.state, ALLOWED, FORBIDDEN);
    await_stop();
    return state() == FORBIDDEN;
}

static void find(const char *name, void *function)
{
    void *found = iso_next_function(name);
    memcpy(function, (const void *)&found, sizeof found);
}

/* In the constructor, or in a call that comes before it. */
static void find_next(void)
{
    if (!next.exit) {
        find("execve", (void *)&next.execve);
        find("execvpe", (void *)&next.execvpe);
        find("fexecve", (void *)&next.fexecve);
        find("daemon", (void *)&next.daemon);
        find("closefrom", (void *)&next.closefrom);
        find("_exit", (void *)&next.exit);
    }
}

static void prepare_to_go(void)
{
    find_next();
    iso_global_exit_leave_early();
    if (state() == FORBIDDEN || sudden.process != getpid())
        return;
    __sync_bool_compare_and_swap(&sudden.state, ALLOWED, STOPPING);
    iso_futex_wake(&sudden.state);
    await_stop();
}

__attribute__((constructor(101))) static void at_load(void)
{
    find_next();
    if (at_quick_exit(prepare_to_go) != 0)
        iso_say("warning: malloc has no memory for an exit handler");
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-*) */
EXPORTED void _exit(int status)
{
    find_next();
    iso_global_exit_leave_early();
    if ((status & 0xff) == 0) { /* a failure ends the job in any case */
        prepare_to_go();
        iso_boot_abort(0);
    }
    next.exit(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status)
{
    _exit(status);
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    prepare_to_go();
    return next.execve(path, argv, envp);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    prepare_to_go();
    return next.execvpe(file, argv, envp);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    prepare_to_go();
    return next.fexecve(fd, argv, envp);
}

/* The C library's ends the parent by an _exit that would not come through the one above. */
EXPORTED int daemon(int keeps_folder, int keeps_streams)
{
    prepare_to_go();
    return next.daemon(keeps_folder, keeps_streams);
}

#if __GLIBC_PREREQ(2, 34)
/* These come before an exec, and would cut the connection. */
EXPORTED void closefrom(int first)
{
    if (first <= STDERR_FILENO + 1)
        prepare_to_go();
    next.closefrom(first);
}

EXPORTED int close_range(unsigned first, unsigned last, int flags)
{
    if (first <= STDERR_FILENO + 1 && last >= FD_SETSIZE - 1 && !(flags & CLOSE_RANGE_CLOEXEC))
        prepare_to_go();
    return (int)syscall(SYS_close_range, first, last, flags);
}

EXPORTED int execveat(int folder, const char *path, char *const argv[], char *const envp[],
                      int flags)
{
    prepare_to_go();
    return (int)syscall(SYS_execveat, folder, path, argv, envp, flags);
}
#endif

/* The C library's own forms of these would not come through the ones above. */
EXPORTED int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    return execvpe(file, argv, environ);
}

static int exec_list(int (*exec)(const char *, char *const[], char *const[]), const char *file,
                     const char *first, va_list rest, bool lists_environment)
{
    va_list counted;
    size_t count = 0;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char *words[count + 1]; /* a child of a program with threads cannot allocate */
    words[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, char *);
    return exec(file, words, lists_environment ? va_arg(rest, char **) : environ);
}

EXPORTED int execl(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execve, path, first, rest, false);
    va_end(rest);
    return result;
}

EXPORTED int execle(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execve, path, first, rest, true);
    va_end(rest);
    return result;
}

EXPORTED int execlp(const char *file, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execvpe, file, first, rest, false);
    va_end(rest);
    return result;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-*) */
