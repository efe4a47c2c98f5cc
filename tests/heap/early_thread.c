/* A thread that is writing a static all through shmem_init loses none of its writes. */
#include "probe.h"

#include <pthread.h>
#include <stdatomic.h>

static atomic_long counter;
static atomic_bool stop;
static long words[2];

static void *count(void *own_count)
{
    for (; !stop; ++*(long *)own_count)
        counter++;
    return NULL;
}

int main(void)
{
    pthread_t thread;
    long own_count = 0;
    CHECK(pthread_create(&thread, NULL, count, &own_count) == 0);
    shmem_init();
    stop = true;
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK_EQUAL(counter, own_count);
    CHECK(shmem_ptr(words, next_pe()) == NULL && shmem_addr_accessible(words, next_pe()));
    check_ends(words, sizeof words);
    shmem_finalize();
    return 0;
}
