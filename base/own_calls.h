/* The system calls that would change what shared variables mean, if a program made them.
 *
 * heap/imports.c looks for such calls in the executable, which holds this library too if that is
 * linked statically. So the library makes its own here, where they can be told from the program's.
 */
#ifndef ISO_OWN_CALLS_H
#define ISO_OWN_CALLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

int iso_madvise(void *start, size_t bytes, int advice);

/* For MAP_FIXED. */
void *iso_mmap(void *start, size_t bytes, int protection, int flags, int fd, off_t offset);

/* For SHM_REMAP. */
void *iso_shmat(int id, void *start, int flags);

/* A thread that the C library knows nothing of, and so may start where no lock can be taken. It has
 * the caller's signal mask and thread-local variables, errno included. */
bool iso_bare_thread_start(int (*run)(void *), void *argument, void *stack_end);

bool iso_is_own_call(uintptr_t instruction);

#endif
