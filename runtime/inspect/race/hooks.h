/* How libisoheap_race, which `oshcc --race` links, tells the detector what the program does outside
 * the library. Both are of one release, so this may change. Any thread may call at any time. */
#ifndef ISO_HOOKS_H
#define ISO_HOOKS_H

#include <stddef.h>
#include <stdint.h>

enum isoheap_race_access {
    ISOHEAP_RACE_LOAD,
    ISOHEAP_RACE_STORE,
    /* These may synchronise. All but the last are announced before they are made. */
    ISOHEAP_RACE_VOLATILE_LOAD,
    ISOHEAP_RACE_VOLATILE_STORE,
    ISOHEAP_RACE_ATOMIC_STORE,
    ISOHEAP_RACE_ATOMIC_LOAD,
};

#pragma GCC visibility push(default)

/* Before shmem_init. */
void isoheap_race_enable(void);

void isoheap_race_access(const volatile void *where, size_t bytes, enum isoheap_race_access kind,
                         const void *site);

/* The same for a plain load or store, and quicker for one within a word. */
void isoheap_race_load(const void *address, size_t bytes, const void *site);
void isoheap_race_store(const void *address, size_t bytes, const void *site);

void isoheap_race_enter_function(const void *return_address);
void isoheap_race_leave_function(void);

/* Memory is freed; or, with no site, is a new thread's stack. */
void isoheap_race_forget(const void *address, size_t bytes, const void *site);

/* What a thread did before it released an object precedes what one does after acquiring it. */
void isoheap_race_release(uintptr_t object);
void isoheap_race_acquire(uintptr_t object);

/* Whether those two would do anything for this thread. */
int isoheap_race_follows_caller(void);

/* Between these, all that the calling thread does is ignored. */
void isoheap_race_pause(void);
void isoheap_race_resume(void);

/* The same between PEs, for an object that all give one number. Means of which the detector knows
 * no details share the first. */
#define ISOHEAP_RACE_ANY_MEANS 0
void isoheap_race_release_to_job(uint64_t object);
void isoheap_race_acquire_from_job(uint64_t object);

/* Such a number for an object in shared memory, or 0. A signal handler may ask. */
uint64_t isoheap_race_number_in_job(const void *object);

/* Before that code starts a thread; returns whether it is one of the program's. If so, the new
 * thread calls the next. */
int isoheap_race_create_thread(const void *creator);
void isoheap_race_begin_thread(void);

#pragma GCC visibility pop

#endif
