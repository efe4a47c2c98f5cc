/* A process ends with its last thread, but the library's and PMIx's would outlive the program's. So
 * once the main thread has ended, with pthread_exit, one more thread waits for the program's others
 * and exits in the last one's place. */
#ifndef ISO_LAST_THREAD_H
#define ISO_LAST_THREAD_H

/* As the library is loaded. It does nothing on another thread than the main one. */
void iso_last_thread_follow_main(void);

#endif
