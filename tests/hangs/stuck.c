/* Jobs that hang or crash:  stuck CASE
 * Each PE prints "ready" just before it gets stuck. A file named "go" releases some cases. */
#include <pthread.h>
#include <shmem.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static long flag;
static long gate;
static long flags[64];
static int me, last;
static volatile sig_atomic_t caught;
static struct sigaction earlier;

static void ready(void)
{
    puts("ready");
    fflush(stdout);
}

static void await_go(void)
{
    while (access("go", F_OK) != 0)
        usleep(10000);
}

static void barrier(void)
{
    ready();
    if (me == last)
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 7); /* the wait */
    shmem_barrier_all();                               /* the barrier */
}

static void polls(void)
{
    ready();
    if (me == 0)
        while (!shmem_long_test(&flag, SHMEM_CMP_GT, 4)) { /* the test */
        }
    else
        while (shmem_long_g(&flag, 0) == 0) { /* the get */
        }
}

static void lock(void)
{
    if (me == last)
        shmem_set_lock(&gate);
    shmem_sync_all(); /* the sync */
    ready();
    if (me == last)
        await_go();
    else
        shmem_set_lock(&gate);
    shmem_clear_lock(&gate);
}

static void own_flags(void)
{
    ready();
    shmem_long_wait_until(&flags[me], SHMEM_CMP_NE, 0);
}

static void quiet(void)
{
    ready();
    await_go();
    if (me == 0) {
        shmem_long_p(&flag, 1, last);
        shmem_quiet();
    }
    shmem_barrier_all();
}

static void sleeps(void)
{
    ready();
    sleep(1000);
    puts("woke");
    fflush(stdout);
}

static void note(int number)
{
    caught = number;
    if (earlier.sa_flags & SA_SIGINFO)
        earlier.sa_sigaction(number, NULL, NULL);
}

static const int signals[] = {SIGUSR1, SIGTERM, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
enum {
    SIGNALS = sizeof signals / sizeof *signals
};

static void set_all(void (*handler)(int))
{
    for (int i = 0; i < SIGNALS; i++)
        CHECK(signal(signals[i], handler) != SIG_ERR);
}

static void check_all(void (*handler)(int))
{
    for (int i = 0; i < SIGNALS; i++) {
        struct sigaction now;
        CHECK(sigaction(signals[i], NULL, &now) == 0 && now.sa_handler == handler);
    }
}

static void chains(void)
{
    CHECK(sigaction(SIGTERM, &(struct sigaction){.sa_handler = note}, &earlier) == 0);
    CHECK(raise(SIGTERM) == 0 && caught == SIGTERM);
}

static void children(void)
{
    for (int i = 0; i < SIGNALS; i++) {
        int status;
        pid_t child = fork();
        if (child == 0)
            _exit(raise(signals[i]));
        CHECK(waitpid(child, &status, 0) == child);
        CHECK(WIFSIGNALED(status) && WTERMSIG(status) == signals[i]);
    }
}

static long *volatile nowhere;

static __attribute__((noinline)) void *store(void *unused)
{
    nowhere[2] = 1; /* the store */
    return unused;
}

static __attribute__((noinline)) int recurse(volatile int *above) /* NOLINT(misc-no-recursion) */
{
    volatile int here[64] = {*above + 1};
    return here[0] > 0 ? recurse(here) + here[1] : 0;
}

static void crash(const char *how)
{
    pthread_t thread;
    if (strcmp(how, "store") == 0 || strcmp(how, "all") == 0)
        store(NULL); /* the call */
    if (strcmp(how, "abort") == 0)
        abort(); /* the abort */
    if (strcmp(how, "overflow") == 0)
        recurse(&(int){0});
    if (strcmp(how, "jump") == 0)
        ((void (*)(void))nowhere)();
    if (strcmp(how, "thread") == 0 && pthread_create(&thread, NULL, store, NULL) == 0)
        pthread_join(thread, NULL);
    if (strcmp(how, "term") == 0)
        raise(SIGTERM);
    puts("survived");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"barrier", barrier}, {"polls", polls},      {"lock", lock},
                 {"flags", own_flags}, {"quiet", quiet},      {"sleeps", sleeps},
                 {"chains", chains},   {"children", children}};
    const char *name = argc > 1 ? argv[1] : "";
    void (*handler)(int) = strcmp(name, "ignored") == 0 ? SIG_IGN : SIG_DFL;
    handler = strcmp(name, "before") == 0 ? note : handler;
    set_all(handler);
    shmem_init();
    me = shmem_my_pe();
    last = shmem_n_pes() - 1;
    if (handler != SIG_DFL || strcmp(name, "untouched") == 0)
        check_all(handler);
    if (strcmp(name, "after") == 0)
        set_all(handler = note);
    shmem_barrier_all();

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(name, cases[i].name) == 0)
            cases[i].run(); /* the case */
    if (strcmp(name, "crash") == 0 && (me == last || strcmp(argv[2], "all") == 0))
        crash(argv[2]);
    if (strcmp(name, "leaves") == 0) {
        ready();
        if (me != 0)
            return 0;
        await_go();
        return 0;
    }

    shmem_finalize();
    if (strcmp(name, "chains") != 0)
        check_all(handler);
    puts("finished");
    return 0;
}
