/* Short jobs for the profiler:  scenes NAME [IGNORED...] */
#include <pthread.h>
#include <shmemx.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

#define LATE_PE 1
#define LATE_MICROSECONDS 400000
#define THREADS 4

static long word;

static void put(int times)
{
    int next = (shmem_my_pe() + 1) % shmem_n_pes();
    for (int i = 0; i < times; i++)
        shmem_long_p(&word, i, next);
}

/* The delay starts when the others have arrived, and nothing before it is counted. */
static void be_late(void)
{
    static int arrived;
    if (shmem_my_pe() == LATE_PE) {
        shmem_int_wait_until(&arrived, SHMEM_CMP_EQ, shmem_n_pes() - 1);
        usleep(LATE_MICROSECONDS);
    } else {
        shmem_int_atomic_inc(&arrived, LATE_PE);
    }
    shmem_pcontrol(1);
}

static void *put_many(void *unused)
{
    put(20000);
    return unused;
}

static void put_from_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, put_many, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void get_in_loops(void)
{
    long sum = 0;
    for (int i = 0; shmem_my_pe() == 0 && i < 3000; i++) {
        sum += shmem_long_g(&word, i % 3 ? 2 : 1); /* mostly remote */
        sum += shmem_long_g(&word, 1);             /* on the node */
    }
    CHECK(sum >= 0);
}

static void ignore(const void *message, size_t bytes, int source, void *arg)
{
    (void)message, (void)bytes, (void)source, (void)arg;
}

/* The delay comes when the sites have made so many quick calls that few are timed. */
static void be_late_in_a_loop(bool drains)
{
    shmemx_am_t am;
    shmemx_req_h request;
    CHECK(shmemx_am_create(SHMEM_TEAM_WORLD, ignore, NULL, &am) == 0);
    for (int i = 0; i < 400; i++) {
        if (i == 300)
            be_late();
        if (drains) {
            for (int k = 0; k < 10; k++)
                shmemx_am_send(am, NULL, 0, (shmem_my_pe() + 1) % shmem_n_pes());
            shmemx_am_drain(SHMEM_TEAM_WORLD);
        } else {
            CHECK(shmemx_team_sync_nb(SHMEM_TEAM_WORLD, &request) == 0);
            shmemx_req_wait(&request);
        }
    }
}

static inline __attribute__((always_inline)) void meet(void)
{
    shmem_sync_all();
}

/* In the copies of one line, the PEs wait by turns and equally, and in the last copy hardly. */
static void take_turns(void)
{
    for (int i = 0; i < 2; i++) {
        usleep(shmem_my_pe() == i ? 200000 : 0);
        meet();
    }
    for (int i = 0; i < 2; i++) {
        usleep(shmem_my_pe() == i ? 200000 : 0);
        meet();
    }
    meet();
    for (int i = 0; i < 2; i++) {
        usleep(shmem_my_pe() == i ? 300000 : 0);
        shmem_barrier_all();
    }
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    if (strcmp(scene, "silent") == 0 || strncmp(scene, "late-", 5) == 0)
        shmem_pcontrol(0);
    shmem_init();
    puts("started");
    put(5);
    shmem_barrier_all();

    if (strcmp(scene, "late-to-barrier") == 0) {
        be_late();
        shmem_barrier_all();
    } else if (strcmp(scene, "late-to-finalize") == 0) {
        be_late();
    } else if (strcmp(scene, "pause") == 0) {
        shmem_pcontrol(0);
        put(100);
        if (shmem_my_pe() == 1)
            shmem_pcontrol(1);
        put(20);
    } else if (strcmp(scene, "threads") == 0) {
        put_from_threads();
    } else if (strcmp(scene, "return") == 0) {
        return 0;
    } else if (strcmp(scene, "exit") == 0) {
        if (shmem_my_pe() == shmem_n_pes() - 1)
            shmem_global_exit(3);
        shmem_barrier_all();
    } else if (strcmp(scene, "again") == 0) {
        shmem_free(shmem_malloc(1 << 20));
        shmem_finalize();
        shmem_init();
        put(2);
    } else if (strcmp(scene, "gets") == 0) {
        get_in_loops();
    } else if (strcmp(scene, "barriers") == 0) {
        for (int i = 0; i < 5000; i++, usleep(i == 100 && shmem_my_pe() == LATE_PE ? 300000 : 0))
            shmem_barrier_all();
    } else if (strcmp(scene, "drains") == 0 || strcmp(scene, "requests") == 0) {
        be_late_in_a_loop(scene[0] == 'd');
    } else if (strcmp(scene, "turns") == 0) {
        take_turns();
    } else if (strcmp(scene, "chdir") == 0) {
        CHECK(chdir("elsewhere") == 0);
    }
    shmem_finalize();
    return 0;
}
