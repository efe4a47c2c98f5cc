#include "base/own_calls.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "base/compiler.h"

#define OWN_CALL __attribute__((section("isoheap_own_calls"), noinline))

/* The linker defines these for a section whose name is an identifier. */
extern const char first_byte[] __asm__("__start_isoheap_own_calls") ISO_HIDDEN;
extern const char end_byte[] __asm__("__stop_isoheap_own_calls") ISO_HIDDEN;

OWN_CALL int iso_madvise(void *start, size_t bytes, int advice)
{
    return madvise(start, bytes, advice);
}

OWN_CALL void *iso_mmap(void *start, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    return mmap(start, bytes, protection, flags, fd, offset);
}

OWN_CALL void *iso_shmat(int id, void *start, int flags)
{
    return shmat(id, start, flags);
}

OWN_CALL bool iso_bare_thread_start(int (*run)(void *), void *argument, void *stack_end)
{
    int shared = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM;
    return clone(run, stack_end, shared, argument) > 0;
}

bool iso_is_own_call(uintptr_t instruction)
{
    return instruction >= (uintptr_t)first_byte && instruction < (uintptr_t)end_byte;
}
