#include "base/os.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/cancellation.h"
#include "base/log.h"

uint64_t iso_now(void)
{
    struct timespec now;
    if (clock_gettime(CLOCK_MONOTONIC, &now) != 0)
        iso_fatal("cannot read the clock: %m");
    return (uint64_t)now.tv_sec * ISO_SECOND + (uint64_t)now.tv_nsec;
}

struct timespec iso_timespec(uint64_t time)
{
    return (struct timespec){(time_t)(time / ISO_SECOND), (long)(time % ISO_SECOND)};
}

static ISO_THREAD_LOCAL volatile bool is_napping;

bool iso_is_napping(void)
{
    return is_napping;
}

void iso_nap(uint64_t duration)
{
    ISO_NO_CANCELLATION;
    struct timespec span = iso_timespec(duration);
    is_napping = true;
    clock_nanosleep(CLOCK_MONOTONIC, 0, &span, NULL); /* which leaves errno alone */
    is_napping = false;
}

void iso_futex_wait(uint32_t *word, uint32_t seen, uint64_t longest)
{
    struct timespec span = iso_timespec(longest);
    long result =
        syscall(SYS_futex, word, FUTEX_WAIT, seen, longest == ISO_FOREVER ? NULL : &span, NULL, 0);
    if (result != 0 && errno != EAGAIN && errno != EINTR && errno != ETIMEDOUT)
        iso_nap(ISO_MS); /* callers loop, so without futexes they merely poll */
}

void iso_futex_wake(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

size_t iso_page_size(void)
{
    return (size_t)getpagesize();
}

size_t iso_huge_page_size(void)
{
    uint64_t size;
    if (iso_read_number("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", "", &size) &&
        iso_is_power_of_two(size))
        return size;
    return iso_page_size() / sizeof(uint64_t) * iso_page_size(); /* what one page table maps */
}

iso_status iso_random(uint64_t *value)
{
    while (getrandom(value, sizeof *value, 0) != (ssize_t)sizeof *value)
        if (errno != EINTR)
            return iso_fail("getrandom: %m");
    return ISO_OK;
}

sigset_t iso_sent_signals(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
    sigset_t sent;
    sigfillset(&sent);
    for (size_t i = 0; i < ISO_COUNT(faults); i++)
        sigdelset(&sent, faults[i]);
    return sent;
}

int iso_thread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                      void *argument)
{
    __typeof__(&pthread_create) create;
    void *found = dlsym(RTLD_DEFAULT, "pthread_create");
    memcpy((void *)&create, (const void *)&found, sizeof create);
    return create ? create(thread, attributes, run, argument) : ENOSYS;
}

sigset_t iso_signals_block(void)
{
    sigset_t blocked = iso_sent_signals();
    sigset_t previous;
    pthread_sigmask(SIG_BLOCK, &blocked, &previous); /* fails only for an invalid request */
    return previous;
}

void iso_signals_restore(const sigset_t *previous)
{
    pthread_sigmask(SIG_SETMASK, previous, NULL);
}

static int add_thread_locals(struct dl_phdr_info *object, size_t size, void *total)
{
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    return 0;
}

/* The C library takes a thread's variables out of its stack. */
size_t iso_thread_stack_size(void)
{
    size_t total = 2 * ISO_MIB;
    dl_iterate_phdr(add_thread_locals, &total);
    return iso_round_up(total, iso_page_size());
}

/* A thread is in the first count only once it is running, and in the second while it still is. */
static struct {
    unsigned started;
    unsigned ended;
} own_threads;

struct thread_work {
    void *(*run)(void *);
    void *argument;
};

static void *run_counted(void *allocated)
{
    struct thread_work work = *(struct thread_work *)allocated;
    free(allocated);
    void *result = work.run(work.argument);
    __atomic_fetch_add(&own_threads.ended, 1, __ATOMIC_SEQ_CST);
    return result;
}

iso_status iso_thread_start_uncounted(const char *name, void *(*run)(void *), void *argument,
                                      pthread_t *thread)
{
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (!error) {
        sigset_t previous = iso_signals_block();
        error = pthread_attr_setstacksize(&attributes, iso_thread_stack_size());
        error = error ? error : iso_thread_create(thread, &attributes, run, argument);
        iso_signals_restore(&previous);
        pthread_attr_destroy(&attributes);
    }
    if (error)
        return iso_fail("cannot start the thread %s: %s", name, strerror(error));
    char full_name[16];
    snprintf(full_name, sizeof full_name, ISO_THREAD_PREFIX "%s", name);
    pthread_setname_np(*thread, full_name); /* fails only without /proc, where none can read it */
    return ISO_OK;
}

iso_status iso_thread_start(const char *name, void *(*run)(void *), void *argument,
                            pthread_t *thread)
{
    struct thread_work *work = malloc(sizeof *work);
    if (!work)
        return iso_fail("malloc has no memory to start the thread %s", name);
    *work = (struct thread_work){run, argument};
    iso_status status = iso_thread_start_uncounted(name, run_counted, work, thread);
    if (status == ISO_OK)
        __atomic_fetch_add(&own_threads.started, 1, __ATOMIC_SEQ_CST);
    else
        free(work);
    return status;
}

void iso_thread_join(pthread_t thread)
{
    ISO_NO_CANCELLATION;
    pthread_join(thread, NULL); /* fails only for a thread that cannot be joined */
}

void iso_thread_favour_waking(void)
{
    /* sched_attr, which only new C libraries declare. Linux heeds the slice from 6.12 on. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.slice = 100 * ISO_US;
    if (syscall(SYS_sched_setattr, 0, &attributes, 0) != 0)
        iso_debug("cannot shorten a thread's time slice: %m");
}

int iso_thread_count(void)
{
    uint64_t count;
    return iso_read_number("/proc/self/status", "\nThreads:", &count) ? (int)count : 0;
}

int iso_foreign_thread_count(void)
{
    unsigned started = __atomic_load_n(&own_threads.started, __ATOMIC_SEQ_CST);
    int all = iso_thread_count();
    unsigned ended = __atomic_load_n(&own_threads.ended, __ATOMIC_SEQ_CST);
    return all > 0 ? all - (int)(started - ended) : 0;
}

void iso_threads_forget_own(void)
{
    own_threads.started = own_threads.ended = 0;
}

iso_status iso_occupy_standard_streams(void)
{
    /* Each is opened the wrong way, so that using it still fails. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC) < 0)
            return iso_fail("descriptor %d is closed, and /dev/null cannot take its place: %m", fd);
    return ISO_OK;
}

bool iso_read_text(const char *path, char *text, size_t room)
{
    ISO_NO_CANCELLATION;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, room - 1);
    close(fd);
    if (length <= 0)
        return false;
    text[length] = '\0';
    return true;
}

bool iso_read_number(const char *path, const char *label, uint64_t *number)
{
    char text[8192];
    const char *start = iso_read_text(path, text, sizeof text) ? strstr(text, label) : NULL;
    if (!start)
        return false;
    start += strlen(label);
    char *end;
    uint64_t value = strtoull(start, &end, 10);
    if (end == start)
        return false;
    *number = value;
    return true;
}
