/* One thread gets data and then writes a byte to a pipe; the other reads the byte, then the data.
 */
#include <pthread.h>

#include "case.h"

static long source[4] = {1, 2, 3, 4}, buffer[4];
static int ends[2];

static void *fetch(void *unused)
{
    shmem_long_get(buffer, source, 4, 1 - shmem_my_pe()); /* @first */
    NEED(write(ends[1], "!", 1) == 1);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    char byte;
    NEED(pipe(ends) == 0);
    start_with_threads();
    NEED(pthread_create(&thread, NULL, fetch, NULL) == 0);
    if (!GIVEN("racy"))
        NEED(read(ends[0], &byte, 1) == 1);
    NEED(buffer[2] == 3 || GIVEN("racy")); /* @second */
    pthread_join(thread, NULL);
    return finish();
}
