/* pthread_cancel must not end a thread in the middle of the library's work, where it may hold a
 * lock or have lent the network its stack. So whatever reaches one of the C library's cancellation
 * points on a program's thread holds cancellation off. Only a wait for a variable lets it in
 * (wait.h). */
#ifndef ISO_CANCELLATION_H
#define ISO_CANCELLATION_H

#include <pthread.h>

/* Returns the state to restore. Neither can fail. */
static inline int iso_cancellation_disable(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void iso_cancellation_restore(const int *state)
{
    pthread_setcancelstate(*state, NULL);
}

/* A declaration, which holds it off to the end of the block. */
#define ISO_NO_CANCELLATION                                                                        \
    __attribute__((cleanup(iso_cancellation_restore), unused)) const int cancellation_state =      \
        iso_cancellation_disable()

#endif
