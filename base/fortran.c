/* A flush waits for its unit's lock. That is held for a whole statement, which may be the PRINT
 * whose argument made the fatal call, or a READ that waits for input. So several threads share the
 * units, and one that is stuck holds up no other. */
#include "base/fortran.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/os.h"

#define FLUSH_TIME (2 * ISO_SECOND)
#define FILE_THREADS 4
#define DESCRIPTORS "/proc/self/fd"
#define OPTIONAL __attribute__((weak, visibility("default")))

/* gfortran's CALL FLUSH. With no unit it flushes in ascending order, and from 0 only. */
void gfortran_flush(const int *unit) __asm__("_gfortran_flush_i4") OPTIONAL;
void isoheap_fortran_flush_file(const char *path, int length) OPTIONAL; /* fortran/flush_file.f90 */

static struct {
    uint32_t begun;
    uint32_t running; /* threads */
    pthread_mutex_t lock;
    DIR *descriptors; /* never closed, as a thread may outlast the wait */
} flush = {.lock = PTHREAD_MUTEX_INITIALIZER};

bool iso_is_fortran_program(void)
{
    return isoheap_fortran_flush_file != NULL;
}

static void *finish(void *result)
{
    __atomic_fetch_sub(&flush.running, 1, __ATOMIC_RELEASE);
    iso_futex_wake(&flush.running);
    return result;
}

/* Still needed beside flush_files: when two units write to one file, that finds only one. */
static void *flush_numbered_units(void *unused)
{
    gfortran_flush(NULL);
    return finish(unused);
}

/* Returns the length of the path, or 0 at the end. */
static int next_path(char *path, size_t room)
{
    pthread_mutex_lock(&flush.lock);
    const struct dirent *entry = readdir(flush.descriptors);
    int length = entry ? snprintf(path, room, DESCRIPTORS "/%s", entry->d_name) : 0;
    pthread_mutex_unlock(&flush.lock);
    return length;
}

static void *flush_files(void *unused)
{
    char path[sizeof DESCRIPTORS "/" + NAME_MAX];
    struct stat file;
    for (int length; (length = next_path(path, sizeof path)) > 0;)
        if (stat(path, &file) == 0 && (S_ISREG(file.st_mode) || S_ISFIFO(file.st_mode)))
            isoheap_fortran_flush_file(path, length);
    return finish(unused);
}

static void start(void *(*run)(void *))
{
    pthread_t thread;
    __atomic_fetch_add(&flush.running, 1, __ATOMIC_RELAXED);
    if (iso_thread_start_uncounted("flush", run, NULL, &thread) == ISO_OK)
        pthread_detach(thread);
    else
        finish(NULL); /* on this thread, the flush might never return */
}

void iso_flush_fortran_units(void)
{
    if (__atomic_exchange_n(&flush.begun, 1, __ATOMIC_ACQ_REL))
        return;
    if (gfortran_flush)
        start(flush_numbered_units);
    if (iso_is_fortran_program() && (flush.descriptors = opendir(DESCRIPTORS)))
        for (int i = 0; i < FILE_THREADS; i++)
            start(flush_files);

    uint64_t end = iso_now() + FLUSH_TIME;
    for (uint64_t now; (now = iso_now()) < end;) {
        uint32_t running = __atomic_load_n(&flush.running, __ATOMIC_ACQUIRE);
        if (running == 0)
            return;
        iso_futex_wait(&flush.running, running, end - now);
    }
}
