/* children CASE: a child has the heap and the statics as they were at the fork, and to itself. */
#include "probe.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define SMALL ((size_t)64 << 10) /* as large as any system's page */
#define LARGE (24 * MIB)

static char statics[LARGE];
static char *small;
static char *large;
static char *sparse;
static int go_ahead[2];

static void fill(int byte)
{
    memset(small, byte, SMALL);
    memset(large, byte, LARGE);
    memset(statics, byte, LARGE);
    sparse[GIB / 2] = (char)byte;
}

static bool holds(int byte)
{
    return is_filled(small, byte, SMALL) && is_filled(large, byte, LARGE) &&
           is_filled(statics, byte, LARGE) && sparse[GIB / 2] == byte;
}

static int status_of(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

/* It writes one byte at once, and looks only after its parent has changed everything. */
static _Noreturn void be_the_child(void)
{
    char byte;
    large[LARGE - 1] = 9;
    bool right = read(STDIN_FILENO, &byte, 1) == 1 && large[LARGE - 1] == 9;
    large[LARGE - 1] = 1;
    right &= holds(1) && is_filled(sparse, 0, 16 * MIB);
    fill(3);
    _exit(!right);
}

/* The neighbour's puts count as the parent's stores. */
static void be_the_parent(pid_t child)
{
    shmem_barrier_all();
    fill(2);
    shmem_char_p(&sparse[MIB], 2, next_pe());
    shmem_barrier_all();
    CHECK(write(go_ahead[1], "", 1) == 1);
    CHECK_EQUAL(status_of(child), 0);
    CHECK(holds(2));
}

static void checkpoints(pid_t (*make)(void), void (*first)(void))
{
    pid_t child = make();
    if (child == 0) {
        first();
        be_the_child();
    }
    be_the_parent(child);
}

static void do_nothing(void)
{
}

static void close_descriptors(void)
{
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
}

static void fork_again(void)
{
    pid_t grandchild = fork();
    if (grandchild != 0)
        _exit(status_of(grandchild) != 0);
}

static void stops_itself(void)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        raise(SIGSTOP);
        _exit(!holds(1));
    }
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    fill(2);
    CHECK(kill(child, SIGCONT) == 0 && status_of(child) == 0);
}

static long page_faults(void)
{
    struct rusage own;
    struct rusage children;
    CHECK(getrusage(RUSAGE_SELF, &own) == 0 && getrusage(RUSAGE_CHILDREN, &children) == 0);
    return own.ru_minflt + children.ru_minflt;
}

/* A child that the machine holds up for long starts to copy, but not every one. */
static void execs(void)
{
    long least = LONG_MAX;
    for (int round = 0; round < 10; round++) {
        long before = page_faults();
        pid_t child = fork();
        if (child == 0)
            _exit(execlp("true", "true", NULL));
        CHECK_EQUAL(status_of(child), 0);
        long faults = page_faults() - before;
        least = faults < least ? faults : least;
    }
    CHECK(least < 500 + (long)(LARGE / 4) / getpagesize());
}

static pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

static void *stay_idle(void *mutex)
{
    CHECK(pthread_mutex_lock(mutex) == 0);
    return NULL;
}

static void execs_beside_an_idle_thread(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    CHECK(pthread_mutex_lock(&mutex) == 0);
    pthread_t thread = start_thread(stay_idle, &mutex);
    execs();
    CHECK(pthread_mutex_unlock(&mutex) == 0 && pthread_join(thread, NULL) == 0);
}

static void *count_up(void *counter)
{
    for (;; pthread_testcancel())
        ++*(volatile long *)counter;
    return NULL;
}

static void has_a_writing_thread(void)
{
    volatile long *counter = (volatile long *)(large + LARGE / 2);
    pthread_t thread = start_thread(count_up, (void *)counter);
    pid_t child = fork();
    if (child == 0) {
        long first = *counter;
        usleep(100000);
        _exit(*counter != first);
    }
    CHECK_EQUAL(status_of(child), 0);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
}

static void *fork_while_cancelled(void *child)
{
    pthread_cancel(pthread_self());
    *(pid_t *)child = fork();
    if (*(pid_t *)child == 0)
        _exit(7);
    pthread_testcancel();
    return NULL;
}

static void is_cancelled(void)
{
    pid_t child = 0;
    void *result;
    CHECK(pthread_join(start_thread(fork_while_cancelled, &child), &result) == 0);
    CHECK(result == PTHREAD_CANCELED && WEXITSTATUS(status_of(child)) == 7);
}

/* A program that imports these calls defers no copy, which the other cases are to test. */
#ifdef REMAPS
static void protect_and_unmap(void)
{
    char *pages = large + SMALL - (uintptr_t)large % SMALL;
    pid_t child = fork();
    if (child == 0) {
        bool right = mprotect(pages + 8 * MIB, SMALL, PROT_READ) == 0 &&
                     munmap(pages + 16 * MIB, SMALL) == 0;
        usleep(100000);
        _exit(!right);
    }
    CHECK_EQUAL(status_of(child), 0);
}

static void has_a_guard_page(void)
{
    char *guard = shmem_align(SMALL, SMALL);
    memset(guard, 5, SMALL);
    CHECK(mprotect(guard, SMALL, PROT_NONE) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(write(go_ahead[1], guard, 1) != -1 || mprotect(guard, SMALL, PROT_READ) != 0 ||
              !is_filled(guard, 5, SMALL));
    CHECK(status_of(child) == 0 && write(go_ahead[1], guard, 1) == -1);
    CHECK(mprotect(guard, SMALL, PROT_READ | PROT_WRITE) == 0);
}
#endif

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    shmem_init();
    CHECK(pipe(go_ahead) == 0 && dup2(go_ahead[0], STDIN_FILENO) == STDIN_FILENO);
    small = shmem_malloc(SMALL);
    large = shmem_malloc(LARGE);
    sparse = shmem_calloc(GIB, 1);
    fill(1);
    if (strcmp(argv[1], "checkpoints") == 0)
        checkpoints(fork, do_nothing);
    else if (strcmp(argv[1], "closes_descriptors") == 0)
        checkpoints(fork, close_descriptors);
    else if (strcmp(argv[1], "forks_again") == 0)
        checkpoints(fork, fork_again);
#ifdef RAW
    else if (strcmp(argv[1], "raw") == 0)
        checkpoints(_Fork, do_nothing);
#endif
    else if (strcmp(argv[1], "stops_itself") == 0)
        stops_itself();
    else if (strcmp(argv[1], "execs") == 0)
        execs();
    else if (strcmp(argv[1], "execs_beside_an_idle_thread") == 0)
        execs_beside_an_idle_thread();
    else if (strcmp(argv[1], "has_a_writing_thread") == 0)
        has_a_writing_thread();
#ifdef REMAPS
    else if (strcmp(argv[1], "remaps") == 0)
        protect_and_unmap();
    else if (strcmp(argv[1], "has_a_guard_page") == 0)
        has_a_guard_page();
#endif
    else
        is_cancelled();
    CHECK(resident(sparse, GIB) < 8 * MIB);
    check_ends(large, LARGE);
    shmem_finalize();
    return 0;
}
