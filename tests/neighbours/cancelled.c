/* cancelled SCENE: pthread_cancel beside the library. */
#include "neighbour.h"

#include <pthread.h>
#include <shmemx.h>

enum {
    WORDS = 1 << 17
};

static long flag, word, lock, sum;
static const char *scene;
static bool has_finished;

static void *run_until_cancelled(void *unused)
{
    (void)unused;
    if (is(scene, "waiting"))
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
    while (is(scene, "short_waits"))
        shmemx_long_wait_until_timed(&flag, SHMEM_CMP_EQ, 1, 0.001);
    for (; !flag; pthread_testcancel()) {
        shmem_long_p(&word, 1, next_pe());
        shmem_quiet();
        CHECK_EQUAL(shmem_long_g(&word, next_pe()), 1);
        CHECK(!shmem_long_test(&flag, SHMEM_CMP_EQ, 1));
    }
    return NULL;
}

static void *run_a_job_with_a_request_pending(void *unused)
{
    (void)unused;
    CHECK(pthread_cancel(pthread_self()) == 0);
    shmem_init();
    long *block = shmem_calloc(2 * WORDS, sizeof *block);
    shmem_long_put(block, block + WORDS, WORDS, next_pe());
    shmem_set_lock(&lock);
    for (time_t end = time(NULL) + 2; shmem_my_pe() == 0 && time(NULL) < end;) {
    } /* so that the others sleep, and report */
    shmem_long_atomic_inc(&word, 0);
    shmem_clear_lock(&lock);
    shmem_barrier_all();
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &word, 1);
    bool is_right = sum == shmem_n_pes();
    shmem_free(block);
    shmem_finalize();
    has_finished = is_right;
    pthread_testcancel();
    return NULL;
}

static void join_cancelled(pthread_t thread)
{
    void *result;
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    scene = argv[1];
    pthread_t thread;
    if (is(scene, "pending")) {
        CHECK(pthread_create(&thread, NULL, run_a_job_with_a_request_pending, NULL) == 0);
        join_cancelled(thread);
        CHECK(has_finished);
        shmem_init();
        return finish();
    }
    int provided;
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
    for (int round = 0; round < 4; round++) {
        CHECK(pthread_create(&thread, NULL, run_until_cancelled, NULL) == 0);
        usleep(round % 2 ? 2000 : 150000);
        CHECK(pthread_cancel(thread) == 0);
        join_cancelled(thread);
        shmem_barrier_all();
    }
    return finish();
}
