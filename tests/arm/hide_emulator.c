/* Preloaded, to keep two traces of qemu-user out of /proc, which would keep globals from being
 * shared as they are on a real node. The emulator has an idle thread of its own, whose system call
 * has this machine's number; and the page map is of this machine's pages. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static char emulators_call[64];

__attribute__((constructor)) static void find_emulators_thread(void)
{
    glob_t found;
    if (glob("/proc/self/task/*/syscall", 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (strtol(found.gl_pathv[i] + strlen("/proc/self/task/"), NULL, 10) != getpid())
            snprintf(emulators_call, sizeof emulators_call, "%s", found.gl_pathv[i]);
    globfree(&found);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int open64(const char *path, int flags, ...)
{
    if (strcmp(path, "/proc/self/pagemap") == 0) {
        errno = ENOENT;
        return -1;
    }
    if (strcmp(path, emulators_call) == 0) {
        int file = memfd_create("syscall", MFD_CLOEXEC);
        dprintf(file, "%d 0 %d 0 0\n", SYS_futex, FUTEX_WAIT_PRIVATE);
        lseek(file, 0, SEEK_SET);
        return file;
    }
    va_list rest;
    va_start(rest, flags);
    int mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;
    va_end(rest);
    return openat(AT_FDCWD, path, flags, mode);
}
