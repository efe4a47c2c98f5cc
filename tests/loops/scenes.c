/* Loops that the tools are to see into, and mistakes in them. The argument names one. */
#include "check.h"

#include <pthread.h>
#include <shmemx.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static long word, lock, cells[64];
static int last;

static void get(size_t i, void *sum)
{
    long value = shmem_long_g(&cells[i % 64], last);
    *(long *)sum += value;
}

static void put_and_quiet(size_t i, void *unused)
{
    (void)unused;
    shmem_long_atomic_add(&cells[i % 64], 1, last);
    shmem_quiet();
}

static void barrier(size_t i, void *unused)
{
    (void)i, (void)unused;
    shmem_barrier_all();
}

static void allocate(size_t i, void *unused)
{
    (void)unused;
    shmem_malloc(i + 8);
}

static void lock_twice(size_t i, void *unused)
{
    (void)i, (void)unused;
    shmem_set_lock(&lock);
    shmem_set_lock(&lock);
}

static void lock_in_an_inner_loop(size_t i, void *is_inner)
{
    (void)i;
    shmem_set_lock(&lock);
    if (is_inner != &lock)
        shmemx_forall(1, lock_in_an_inner_loop, &lock);
}

static void poll_under_a_lock(size_t i, void *unused)
{
    static long flag;
    (void)unused;
    shmem_long_atomic_fetch(&flag, 0); /* so that turns would end while the lock is held */
    for (long seen = 0; !seen;) {
        shmem_set_lock(&lock);
        seen =
            i == 0 ? shmem_long_atomic_fetch(&flag, 0) : shmem_long_atomic_fetch_inc(&flag, 0) + 1;
        shmem_clear_lock(&lock);
    }
}

static void finalize(void)
{
    printf("%ld\n", shmem_long_g(&word, last));
    shmem_finalize();
}

static void call_exit(size_t i, void *unused)
{
    (void)unused;
    if (shmem_long_g(&word, last) == 0 && i == 5 && atexit(finalize) == 0)
        exit(0);
    CHECK(i < 5);
}

static void use_a_local(size_t i, void *unused)
{
    (void)unused;
    long values[4];
    shmem_long_get(values, cells, 4, last);
    CHECK(values[i % 4] == 0);
}

/* Nothing that the race detector can see orders the two threads. */
static void *loop_after(void *delay)
{
    usleep((unsigned)(uintptr_t)delay);
    shmemx_forall(10, use_a_local, NULL);
    return NULL;
}

static void wait_in_vain(size_t i, void *unused)
{
    (void)i, (void)unused;
    shmem_long_wait_until(&word, SHMEM_CMP_EQ, 7); /* waits */
}

static void use_a_megabyte(size_t i, void *unused)
{
    (void)unused;
    volatile char array[1 << 20];
    for (size_t at = 0; at < sizeof array; at += 512)
        array[at] = (char)i;
    CHECK(shmem_long_g(&word, last) == 0 && array[512] == (char)i);
}

/* Reads upwards from beyond the guard until it faults, which spares any memory that lies there. */
static void step_over_the_guard(size_t i, void *unused)
{
    (void)i, (void)unused;
    char array[64 << 20];
    const volatile char *volatile start = array;
    for (size_t at = 0; at < sizeof array; at += 512)
        (void)start[at];
}

static void *overflow(void *unused)
{
    shmemx_forall(3, use_a_megabyte, NULL);
    return unused;
}

static void overrun(size_t i, void *unused)
{
    (void)unused;
    volatile char array[16] = {0};
    volatile char *volatile bytes = array;
    bytes[shmem_long_g(&word, last) + 16] = (char)i;
}

static void put_to_one_word(size_t i, void *unused)
{
    (void)unused;
    shmem_long_p(&word, shmem_long_g(&cells[i], last) + (long)i, last); /* races */
}

static void leave(size_t i, void *unused)
{
    (void)unused;
    if (shmem_long_g(&word, last) == 0 && i == 50)
        shmem_global_exit(3);
}

static void trap(size_t i, void *unused)
{
    (void)unused;
    if (shmem_long_g(&word, last) == 0 && i == 50)
        raise(SIGSEGV);
}

static size_t under_way, most_under_way;

static void count_tasks(size_t i, void *sum)
{
    if (++under_way > most_under_way)
        most_under_way = under_way;
    get(i, sum);
    under_way--;
}

static long mappings(void)
{
    long lines = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    for (int c; (c = getc(maps)) != EOF;)
        lines += c == '\n';
    fclose(maps);
    return lines;
}

static void reuse(void)
{
    long sum = 0, before = 0;
    for (int call = 0; call < 20; call++) {
        shmemx_forall(5000, count_tasks, &sum);
        before = call == 1 ? mappings() : before;
    }
    printf("%zu %ld\n", most_under_way, mappings() - before);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        shmemx_body_t body;
        size_t count;
    } loops[] = {{"gets", get, 100000},
                 {"quiets", put_and_quiet, 100000},
                 {"barrier", barrier, 2},
                 {"allocate", allocate, 2},
                 {"null", NULL, 1},
                 {"lock_twice", lock_twice, 3},
                 {"wait", wait_in_vain, 5},
                 {"overflow", use_a_megabyte, 3},
                 {"overrun", overrun, 3},
                 {"race", put_to_one_word, 3},
                 {"leave", leave, 100},
                 {"trap", trap, 100},
                 {"few_gets", get, 300},
                 {"lock_within", lock_in_an_inner_loop, 1},
                 {"exit", call_exit, 100},
                 {"lock_poll", poll_under_a_lock, 3},
                 {"long_frame", step_over_the_guard, 1}};
    CHECK(argc == 2);
    shmem_init();
    last = shmem_n_pes() - 1;
    long sum = 0;
    pthread_t thread;
    for (size_t i = 0; shmem_my_pe() == 0 && i < sizeof loops / sizeof *loops; i++)
        if (strcmp(argv[1], loops[i].name) == 0)
            shmemx_forall(loops[i].count, loops[i].body, &sum);
    if (shmem_my_pe() == 0 && strcmp(argv[1], "reuse") == 0)
        reuse();
    if (shmem_my_pe() == 0 && strcmp(argv[1], "overflow_in_a_thread") == 0)
        CHECK(pthread_create(&thread, NULL, overflow, NULL) == 0 && !pthread_join(thread, NULL));
    if (strcmp(argv[1], "threads") == 0) {
        CHECK(pthread_create(&thread, NULL, loop_after, (void *)200000) == 0);
        loop_after(NULL);
        CHECK(pthread_join(thread, NULL) == 0);
    }
    shmem_finalize();
    return 0;
}
