/* A thread can report the overflow of its stack only from another, which it must set up itself. So
 * the library exports pthread_create and thrd_create, and starts each of the program's threads with
 * that step.
 *
 * A workaround: neither Linux nor the C library gives a thread a signal stack. It can go if one
 * of them ever does. */
#ifndef ISO_THREAD_STACKS_H
#define ISO_THREAD_STACKS_H

/* For the thread that starts the library, unless it has one. The stack stays with it. */
void iso_thread_stacks_provide(void);

#endif
