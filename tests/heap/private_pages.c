/* A program that relies on its statics being private pages, in the way that a macro names. Without
 * one it is an ordinary program, whose statics are shared. */
#include "probe.h"

#include <linux/io_uring.h>
#include <sched.h>
#include <signal.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define SIZE ((size_t)64 << 10) /* as large as any system's page */

static _Alignas(SIZE) char pages[SIZE];

#if defined(ADVISES) || defined(ADVISES_BY_NUMBER) || defined(LIBRARY_ADVISES)

int clear(void *start, size_t bytes);

#ifndef LIBRARY_ADVISES
#ifdef TAIL_CALL
__attribute__((noinline))
#endif
int clear(void *start, size_t bytes)
{
#ifdef ADVISES
    return madvise(start, bytes, MADV_DONTNEED);
#else
    return (int)syscall(SYS_madvise, start, bytes, MADV_DONTNEED);
#endif
}
#endif

static void start_and_use(void)
{
    shmem_init();
    memset(pages, 1, SIZE);
    CHECK(clear(pages, SIZE) == 0 && is_filled(pages, 0, SIZE));
}

#elif defined(CLONES) || defined(CLONES_BY_NUMBER)

static int scribble(void *unused)
{
    (void)unused;
    *(volatile char *)pages = 1;
    _exit(0);
}

static void start_and_use(void)
{
    int status;
    shmem_init();
#ifdef CLONES
    static _Alignas(64) char stack[SIZE];
    pid_t child = clone(scribble, stack + SIZE, SIGCHLD, NULL);
#else
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        scribble(NULL);
#endif
    CHECK(waitpid(child, &status, 0) == child && status == 0 && is_filled(pages, 0, SIZE));
}

#elif defined(MAPS_BEFORE) || defined(MAPS_PRIVATELY_BEFORE) || defined(MAPS_AFTER)

/* Before shmem_init, the mapping must be found even if the call cannot. */
static void start_and_use(void)
{
    char byte = 1;
    int file = memfd_create("saved", 0);
    CHECK(pwrite(file, &byte, 1, SIZE - 1) == 1);
#ifdef MAPS_AFTER
    const int flags = MAP_SHARED | MAP_FIXED;
    shmem_init();
#elif defined(MAPS_BEFORE)
    static volatile int flags = MAP_SHARED | MAP_FIXED;
#else
    static volatile int flags = MAP_PRIVATE | MAP_FIXED;
#endif
    CHECK(mmap(pages, SIZE, PROT_READ | PROT_WRITE, flags, file, 0) == pages);
#ifndef MAPS_AFTER
    shmem_init();
#endif
    shmem_barrier_all();
    shmem_char_p(pages, 2, next_pe());
    shmem_barrier_all();
    CHECK(pages[0] == 2 && pages[SIZE - 1] == 1 && pread(file, &byte, 1, 0) == 1);
    CHECK_EQUAL(byte, flags & MAP_SHARED ? 2 : 0);
}

#elif defined(REMAPS) || defined(ATTACHES)

static void start_and_use(void)
{
    shmem_init();
#ifdef REMAPS
    void *other = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mremap(other, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, pages) == pages);
#else
    int other = shmget(IPC_PRIVATE, SIZE, 0600);
    CHECK(shmat(other, pages, SHM_REMAP) == pages && shmctl(other, IPC_RMID, NULL) == 0);
#endif
    shmem_barrier_all();
}

#elif defined(PINS)

static void start_and_use(void)
{
    struct io_uring_params layout = {0};
    long ring = syscall(SYS_io_uring_setup, 1, &layout);
    if (ring < 0 || syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS,
                            &(struct iovec){pages, 1}, 1) != 0)
        exit(77);
    shmem_init();
}

#else

static void start_and_use(void)
{
    CHECK(syscall(SYS_gettid) == getpid());
    CHECK(mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    shmem_init();
}

#endif

int main(void)
{
    start_and_use();
    check_ends(pages, SIZE);
    if (shmem_my_pe() == 0)
        puts(shmem_ptr(pages, 1) ? "shared" : "private");
    shmem_finalize();
    return 0;
}
