/* Finds the program's parked threads: those that sleep until another of its threads wakes them, as
 * an idle pool's do.
 *
 * A workaround: no interface says whether a thread can run again by itself, so this reads each
 * one's pending system call in /proc. Where /proc does not say, none is parked. Without it, idle
 * OpenMP workers would keep the globals private and hide every deadlock. It can go once globals are
 * shared before any thread can start, and deadlocks are told without counting threads. */
#ifndef ISO_PARKED_H
#define ISO_PARKED_H

#include <stdbool.h>
#include <stdint.h>

/* Of one thread, by its Linux id. If it is parked, `sleeps` becomes how often it has slept. */
bool iso_thread_is_parked(uint64_t thread, uint64_t *sleeps);

/* Returns how many have not run since the previous call. `digest` links the calls; start with 0. */
int iso_parked_threads(uint64_t *digest);

/* Whether no thread but the caller can run until the caller wakes it. Threads that are about to
 * sleep get a moment to do so. */
bool iso_other_threads_are_parked(void);

#endif
