/* Two threads have the library write one variable, which the sanitizer must notice. */
#include <pthread.h>

#include "check.h"

static int level;

static void *query(void *unused)
{
    shmem_query_thread(&level);
    return unused;
}

int main(void)
{
    pthread_t thread;
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) == 0);
    CHECK(pthread_create(&thread, NULL, query, NULL) == 0);
    query(NULL);
    CHECK(pthread_join(thread, NULL) == 0);
    shmem_finalize();
    return 0;
}
