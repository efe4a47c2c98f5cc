/* Two threads put on one context, and send messages whose handler has no lock. */
#include <pthread.h>
#include <shmemx.h>

#include "check.h"

#define COUNT 2000

static char records[2][COUNT][300];
static long handled;
static shmemx_am_t am;

static void count(const void *message, size_t bytes, int source, void *arg)
{
    (void)message, (void)bytes, (void)source, (void)arg;
    handled++;
}

static void body(size_t i, void *is_second)
{
    char record[sizeof **records] = {1};
    shmem_putmem(records[is_second != NULL][i], record, sizeof record, 1 - shmem_my_pe());
    shmemx_am_send(am, record, sizeof record, (int)i % 2);
    if (i % 50 == 0)
        shmem_quiet();
}

static void *loop(void *is_second)
{
    shmemx_forall(COUNT, body, is_second);
    return NULL;
}

int main(void)
{
    int provided;
    pthread_t thread;
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
    CHECK(shmemx_am_create(SHMEM_TEAM_WORLD, count, NULL, &am) == 0);
    CHECK(pthread_create(&thread, NULL, loop, records) == 0);
    loop(NULL);
    CHECK(pthread_join(thread, NULL) == 0);
    shmemx_am_destroy(am);
    CHECK_EQUAL(handled, 2L * COUNT);
    shmem_finalize();
    return 0;
}
