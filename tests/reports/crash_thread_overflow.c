/* A second thread, which never calls the library, overflows its stack. */
#include <pthread.h>

#include "case.h"

/* NOLINTNEXTLINE(misc-no-recursion) */
APART long descend(long depth)
{
    volatile char frame[512];
    frame[0] = 1;
    return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

static void *work(void *unused)
{
    (void)unused;
    return (void *)descend(0);
}

int main(void)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 20);
    if (start_with_threads() == 1) {
        NEED(pthread_create(&thread, &small, work, NULL) == 0);
        pthread_join(thread, NULL);
    }
    return finish();
}
