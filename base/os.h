/* Small services of the operating system: time, sleep, threads and numbers in /proc and /sys. */
#ifndef ISO_OS_H
#define ISO_OS_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

/* Times are nanoseconds. */
#define ISO_US ((uint64_t)1000)
#define ISO_MS (1000 * ISO_US)
#define ISO_SECOND (1000 * ISO_MS)
#define ISO_FOREVER UINT64_MAX

uint64_t iso_now(void);
struct timespec iso_timespec(uint64_t time);

/* A signal may cut it short. */
void iso_nap(uint64_t duration);

/* For a signal handler: whether it has interrupted that. */
bool iso_is_napping(void);

/* Sleeps while *word is `seen`, or until iso_futex_wake from any process that maps the word. */
void iso_futex_wait(uint32_t *word, uint32_t seen, uint64_t longest);
void iso_futex_wake(uint32_t *word);

size_t iso_page_size(void);

/* Of the kernel's transparent huge pages, whether or not they are on. */
size_t iso_huge_page_size(void);

iso_status iso_random(uint64_t *value);

/* Threads inherit the mask, so this also keeps the program's handlers off the library's threads. */
sigset_t iso_signals_block(void);
void iso_signals_restore(const sigset_t *previous);

/* All but those that a thread's own fault raises. */
sigset_t iso_sent_signals(void);

/* The pthread_create that the program would get. A plain call would be bound to this library's own,
 * and pass a sanitizer's by. */
int iso_thread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                      void *argument);

/* Put before the name of each thread that the library starts. */
#define ISO_THREAD_PREFIX "isoheap-"
iso_status iso_thread_start(const char *name, void *(*run)(void *), void *argument,
                            pthread_t *thread);
void iso_thread_join(pthread_t thread);

/* For one that ends without being joined, and so is counted with the program's. */
iso_status iso_thread_start_uncounted(const char *name, void *(*run)(void *), void *argument,
                                      pthread_t *thread);

/* Of those threads. */
size_t iso_thread_stack_size(void);

/* The threads of this process, or 0 if /proc does not say. */
int iso_thread_count(void);

/* The same less those from iso_thread_start. One that is starting or ending may be counted. */
int iso_foreign_thread_count(void);

/* For a forked child, which has none of them. */
void iso_threads_forget_own(void);

/* glibc's way to destroy a C++ thread_local. An exit does that before anything else. `library` is
 * any address in this one. */
int iso_at_thread_exit(void (*)(void *), void *, void *library) __asm__("__cxa_thread_atexit_impl");

/* Asks that the calling thread take the core at once when it wakes, in return for short turns. */
void iso_thread_favour_waking(void);

/* So that no descriptor of the library's takes the place of a standard stream that is closed. */
iso_status iso_occupy_standard_streams(void);

/* As much of a small file as fits, as a string. False if it is missing or empty. */
bool iso_read_text(const char *path, char *text, size_t room);

/* Reads the number that follows `label` in a small file; an empty label reads the first. */
bool iso_read_number(const char *path, const char *label, uint64_t *number);

#endif
