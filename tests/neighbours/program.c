/* program CASE: what a program does to its own process works as it would without the library. */
#include "neighbour.h"

#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#define PAGE ((size_t)64 << 10) /* as large as any system's */

#ifdef LARGE_THREAD_LOCALS
_Thread_local volatile char workspace[8 << 20];
#endif

static _Alignas(PAGE) char pages[4 * PAGE];

/* A system call reports a protected page without a signal. */
static bool can(bool writes, char *address)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && write(ends[1], "", 1) == 1);
    bool result = (writes ? read(ends[0], address, 1) : write(ends[1], address, 1)) == 1;
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
    return result;
}

static bool is_executable(const char *address)
{
    char line[512];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char *at; maps && fgets(line, sizeof line, maps);)
        if (strtoul(line, &at, 16) <= (uintptr_t)address &&
            (uintptr_t)address < strtoul(at + 1, &at, 16))
            found = at[3] == 'x';
    CHECK(maps && fclose(maps) == 0);
    return found;
}

static bool pages_are_as_protected(void)
{
    return !can(false, pages) && pages[PAGE] == 1 && !can(true, pages + PAGE) &&
           is_executable(pages + 2 * PAGE) && !is_executable(pages + 3 * PAGE);
}

void protected_globals(void)
{
    memset(pages, 1, sizeof pages);
    CHECK(mprotect(pages, PAGE, PROT_NONE) == 0 && mprotect(pages + PAGE, PAGE, PROT_READ) == 0);
    CHECK(mprotect(pages + 2 * PAGE, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    shmem_init();
    CHECK(pages_are_as_protected() && shmem_ptr(pages, next_pe()));
    pid_t child = fork();
    if (child == 0)
        _exit(!pages_are_as_protected());
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(mprotect(pages, PAGE, PROT_READ) == 0 && is_filled(pages, 1, sizeof pages));
}

static void check_locked_memory(void)
{
    char *block = shmem_calloc(200, MIB);
    char *own = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(block && resident(block, 200 * MIB) == 0 && resident(own, MIB) == MIB);
    CHECK(proc_bytes("/proc/self/status", "RssShmem:") < 40 * MIB);
    CHECK(resident(pages, sizeof pages) == sizeof pages);
}

void locks_memory_before(void)
{
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    memset(pages, 1, sizeof pages);
    shmem_init();
    check_locked_memory();
}

void locks_memory_after(void)
{
    shmem_init();
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    check_locked_memory();
}

static volatile sig_atomic_t caught;

static void note(int signal)
{
    caught = signal;
}

void handles_signals(void)
{
    static const int signals[] = {SIGHUP, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (int i = 0; i < 5; i++)
        CHECK(signal(signals[i], note) != SIG_ERR);
    shmem_init();
    exchange();
    for (int i = 0; i < 5; i++)
        CHECK(raise(signals[i]) == 0 && caught == signals[i]);
}

void moves_a_mapping(void)
{
    shmem_init();
    exchange();
    char *from = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *to = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *from = 7;
    /* Computed, or the other cases' globals would stay private. */
    static volatile int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
    CHECK(mremap(from, PAGE, PAGE, flags, to) == to && *to == 7);
}

void traps_floating_point(void)
{
    const int traps = FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW;
    CHECK(feenableexcept(traps) != -1);
    shmem_init();
    exchange();
    CHECK_EQUAL(fegetexcept(), traps);
}

void plain(void)
{
    shmem_init();
}

static void *go_on(void *main_thread)
{
    CHECK(!main_thread || pthread_join(*(pthread_t *)main_thread, NULL) == 0);
    usleep(100000); /* long enough to be cut short, if the library were to exit early */
    exchange();
    finish();
    return NULL;
}

void main_thread_ends_first(void)
{
    pthread_t other;
    shmem_init();
    CHECK(pthread_create(&other, NULL, go_on, NULL) == 0);
    pthread_exit(NULL);
}

void main_thread_ends_and_is_joined(void)
{
    static pthread_t self;
    pthread_t other;
    self = pthread_self();
    shmem_init();
    CHECK(pthread_create(&other, NULL, go_on, &self) == 0);
    pthread_exit(NULL);
}

static bool has_finished;

static void *start_late(void *unused)
{
    const char *rank = getenv("PMIX_RANK");
    usleep(rank && strcmp(rank, "0") != 0 ? 400000 : 0);
    shmem_init();
    go_on(NULL);
    has_finished = true;
    return unused;
}

static void expect_finished(void)
{
    if (!has_finished)
        _exit(3);
}

/* PE 0's ends while its other thread waits in shmem_init for the other PEs. */
void main_thread_ends_during_init(void)
{
    pthread_t other;
    CHECK(atexit(expect_finished) == 0 && pthread_create(&other, NULL, start_late, NULL) == 0);
    usleep(200000);
    pthread_exit(NULL);
}

void main_thread_ends_last(void)
{
    shmem_init();
    exchange();
    finish();
    pthread_exit(NULL);
}

void main_thread_ends_without_finalize(void)
{
    shmem_init();
    exchange();
    if (shmem_my_pe() == 0)
        puts("ok");
    pthread_exit(NULL);
}

static void use_up_mappings(int spared)
{
    char *latest[64] = {0};
    int count = 0;
    for (void *page; (page = mmap(NULL, 1, count % 2 ? PROT_READ : PROT_NONE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) != MAP_FAILED;)
        latest[count++ % 64] = page;
    for (int i = 0; i < spared; i++)
        CHECK(munmap(latest[--count % 64], 1) == 0);
}

void has_too_many_mappings(void)
{
    shmem_init();
    use_up_mappings(0);
    CHECK(!shmem_malloc(300 * MIB));
    shmem_global_exit(3);
}

/* The progress thread must stay on the CPUs that the whole job was given. */
void prints_its_threads_cpus(void)
{
    shmem_init();
    exchange();
    char command[128];
    snprintf(command, sizeof command, "grep -h Cpus_allowed_list /proc/%d/task/*/status", getpid());
    CHECK(system(command) == 0); /* NOLINT(cert-env33-c) */
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    void (*run)(void) = (void (*)(void))dlsym(dlopen(NULL, RTLD_NOW), argv[1]);
    CHECK(run != NULL);
    run();
    exchange();
    return finish();
}
