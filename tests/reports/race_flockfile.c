/* Two threads share a buffer for their gets, and guard it with the lock of the stream they log to.
 */
#include <pthread.h>

#include "case.h"

static long source[4] = {1, 2, 3, 4}, buffer[4];
static FILE *journal;
static int racy;

static void *log_remote_value(void *unused)
{
    if (!racy)
        flockfile(journal);
    shmem_long_get(buffer, source, 4, 1 - shmem_my_pe()); /* @first */
    for (long i = 0; i < buffer[2]; i++)
        putc_unlocked('*', journal);
    if (!racy)
        funlockfile(journal);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[2];
    racy = GIVEN("racy");
    NEED(journal = tmpfile());
    start_with_threads();
    for (int i = 0; i < 2; i++)
        NEED(pthread_create(&threads[i], NULL, log_remote_value, NULL) == 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return finish();
}
