/* A thread from thrd_create overflows its stack, after another has returned its result. */
#include <threads.h>

#include "case.h"

/* NOLINTNEXTLINE(misc-no-recursion) */
APART int descend(void *deep)
{
    volatile char frame[512];
    frame[0] = 1;
    return deep ? descend(deep) + frame[0] : -7;
}

int main(void)
{
    thrd_t thread;
    int result;
    start_with_threads();
    NEED(thrd_create(&thread, descend, NULL) == thrd_success);
    NEED(thrd_join(thread, &result) == thrd_success && result == -7);
    NEED(thrd_create(&thread, descend, &result) == thrd_success);
    NEED(thrd_join(thread, NULL) == thrd_success);
    return finish();
}
