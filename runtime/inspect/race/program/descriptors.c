/* Pipes, sockets, event counters and files: writing to one precedes a read that follows. */
#undef _FILE_OFFSET_BITS /* which would give pread and pread64 one name */
#undef _FORTIFY_SOURCE   /* which would define some of these itself */
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtime/inspect/race/program/next.h"

#define FILES ((uintptr_t)1 << 56) /* objects that are no address */

static const char sockets;    /* whose two ends have nothing in common */
static const char any_writer; /* for a wait on many descriptors */

struct channel {
    const void *object; /* NULL for the standard streams, on which the library's handlers write */
    bool joins_pes;     /* may: only pipes are taken to, as the library's own link is sockets */
};

static struct channel channel_of(int fd)
{
    struct stat file;
    int cause = errno;
    bool is_known = fd > STDERR_FILENO && isoheap_race_follows_caller() && fstat(fd, &file) == 0;
    errno = cause;
    if (!is_known)
        return (struct channel){0};
    return (struct channel){S_ISSOCK(file.st_mode)
                                ? &sockets
                                : (const void *)(FILES | (file.st_ino ^ file.st_dev << 32) % FILES),
                            S_ISFIFO(file.st_mode)};
}

static void before_write(int fd)
{
    struct channel channel = channel_of(fd);
    if (channel.object) {
        release(channel.object);
        release(&any_writer);
    }
    if (channel.joins_pes)
        isoheap_race_release_to_job(ISOHEAP_RACE_ANY_MEANS);
}

static ssize_t after_read(ssize_t result, int fd)
{
    struct channel channel = channel_of(result >= 0 ? fd : -1);
    if (channel.object)
        acquire(channel.object);
    if (channel.joins_pes)
        isoheap_race_acquire_from_job(ISOHEAP_RACE_ANY_MEANS);
    return result;
}

static int descriptor_of(FILE *stream)
{
    int cause = errno;
    int fd = stream ? fileno(stream) : -1;
    errno = cause;
    return fd;
}

static int after_wait(int ready)
{
    acquired(ready <= 0, &any_writer);
    return ready;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
#define WRITER(type, name, parameters, ...)                                                        \
    type name parameters                                                                           \
    {                                                                                              \
        before_write(fd);                                                                          \
        return NEXT(name)(fd, __VA_ARGS__);                                                        \
    }
#define READER(type, name, parameters, ...)                                                        \
    type name parameters                                                                           \
    {                                                                                              \
        return (type)after_read(NEXT(name)(fd, __VA_ARGS__), fd);                                  \
    }
#define WAITER(name, parameters, ...)                                                              \
    int name parameters                                                                            \
    {                                                                                              \
        return after_wait(NEXT(name)(__VA_ARGS__));                                                \
    }

/* The C library's streams do not call read and write by those names. */
#define STREAM_WRITER(type, name, parameters, ...)                                                 \
    type name parameters                                                                           \
    {                                                                                              \
        before_write(descriptor_of(stream));                                                       \
        return NEXT(name)(__VA_ARGS__);                                                            \
    }
#define STREAM_READER(type, name, parameters, ...)                                                 \
    type name parameters                                                                           \
    {                                                                                              \
        type result = NEXT(name)(__VA_ARGS__);                                                     \
        after_read(0, descriptor_of(stream));                                                      \
        return result;                                                                             \
    }

/* Most characters only pass through a buffer, and an fstat for each would take too long. */
#define CHARACTER_WRITER(name)                                                                     \
    int name(int character, FILE *stream)                                                          \
    {                                                                                              \
        if (stream->_IO_write_ptr >= stream->_IO_write_end)                                        \
            before_write(descriptor_of(stream));                                                   \
        return NEXT(name)(character, stream);                                                      \
    }
#define CHARACTER_READER(name)                                                                     \
    int name(FILE *stream)                                                                         \
    {                                                                                              \
        bool refills = stream->_IO_read_ptr >= stream->_IO_read_end;                               \
        int character = NEXT(name)(stream);                                                        \
        if (refills)                                                                               \
            after_read(0, descriptor_of(stream));                                                  \
        return character;                                                                          \
    }

/* Passes its arguments on to the function that takes them as `list`. */
#define VARIADIC(name, parameters, call)                                                           \
    int name parameters                                                                            \
    {                                                                                              \
        va_list list;                                                                              \
        va_start(list, format);                                                                    \
        int result = call;                                                                         \
        va_end(list);                                                                              \
        return result;                                                                             \
    }

/* Each C standard has its own, and the headers give the plain name to one of them. */
#define SCANNER(name, prefix)                                                                      \
    int name(FILE *stream, const char *format, ...) __asm__(prefix "fscanf");                      \
    int v##name(FILE *stream, const char *format, va_list list) __asm__(prefix "vfscanf");         \
    int v##name(FILE *stream, const char *format, va_list list)                                    \
    {                                                                                              \
        int result = NEXT_NAMED(v##name, prefix "vfscanf")(stream, format, list);                  \
        after_read(0, descriptor_of(stream));                                                      \
        return result;                                                                             \
    }                                                                                              \
    VARIADIC(name, (FILE * stream, const char *format, ...), v##name(stream, format, list))

/* clang-format off */
STREAM_WRITER(int, fflush, (FILE *stream), stream)
STREAM_WRITER(int, fclose, (FILE *stream), stream)
STREAM_WRITER(int, fputs, (const char *text, FILE *stream), text, stream)
STREAM_WRITER(size_t, fwrite, (const void *data, size_t size, size_t count, FILE *stream),
              data, size, count, stream)
STREAM_WRITER(int, vfprintf, (FILE *stream, const char *format, va_list list), stream, format, list)
VARIADIC(fprintf, (FILE *stream, const char *format, ...), vfprintf(stream, format, list))
CHARACTER_WRITER(fputc)
CHARACTER_WRITER(putc)

CHARACTER_READER(fgetc)
CHARACTER_READER(getc)
SCANNER(scan_c89, "")
SCANNER(scan_c99, "__isoc99_")
SCANNER(scan_c23, "__isoc23_")
STREAM_READER(char *, fgets, (char *text, int room, FILE *stream), text, room, stream)
STREAM_READER(size_t, fread, (void *data, size_t size, size_t count, FILE *stream),
              data, size, count, stream)
STREAM_READER(ssize_t, getline, (char **text, size_t *room, FILE *stream), text, room, stream)
STREAM_READER(ssize_t, getdelim, (char **text, size_t *room, int end, FILE *stream),
              text, room, end, stream)
STREAM_READER(ssize_t, __getdelim, (char **text, size_t *room, int end, FILE *stream),
              text, room, end, stream)

WRITER(ssize_t, write, (int fd, const void *data, size_t bytes), data, bytes)
WRITER(ssize_t, writev, (int fd, const struct iovec *parts, int count), parts, count)
WRITER(ssize_t, pwrite64, (int fd, const void *data, size_t bytes, off64_t at), data, bytes, at)
WRITER(ssize_t, send, (int fd, const void *data, size_t bytes, int flags), data, bytes, flags)
WRITER(ssize_t, sendto, (int fd, const void *data, size_t bytes, int flags, __CONST_SOCKADDR_ARG to,
                         socklen_t size), data, bytes, flags, to, size)
WRITER(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags), message, flags)
WRITER(int, eventfd_write, (int fd, eventfd_t value), value)
WRITER(int, connect, (int fd, __CONST_SOCKADDR_ARG to, socklen_t size), to, size)
WRITER(int, shutdown, (int fd, int how), how)
WRITER(int, vdprintf, (int fd, const char *format, va_list list), format, list)
VARIADIC(dprintf, (int fd, const char *format, ...), vdprintf(fd, format, list))

READER(ssize_t, read, (int fd, void *data, size_t bytes), data, bytes)
READER(ssize_t, readv, (int fd, const struct iovec *parts, int count), parts, count)
READER(ssize_t, pread64, (int fd, void *data, size_t bytes, off64_t at), data, bytes, at)
READER(ssize_t, recv, (int fd, void *data, size_t bytes, int flags), data, bytes, flags)
READER(ssize_t, recvfrom, (int fd, void *data, size_t bytes, int flags, __SOCKADDR_ARG from,
                           socklen_t *size), data, bytes, flags, from, size)
READER(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags), message, flags)
READER(int, eventfd_read, (int fd, eventfd_t *value), value)
READER(int, accept, (int fd, __SOCKADDR_ARG from, socklen_t *size), from, size)
READER(int, accept4, (int fd, __SOCKADDR_ARG from, socklen_t *size, int flags), from, size, flags)

WAITER(poll, (struct pollfd *all, nfds_t count, int longest), all, count, longest)
WAITER(ppoll, (struct pollfd *all, nfds_t count, const struct timespec *longest,
               const sigset_t *mask), all, count, longest, mask)
WAITER(select, (int count, fd_set *in, fd_set *out, fd_set *other, struct timeval *longest),
       count, in, out, other, longest)
WAITER(pselect, (int count, fd_set *in, fd_set *out, fd_set *other, const struct timespec *longest,
                 const sigset_t *mask), count, in, out, other, longest, mask)
WAITER(epoll_wait, (int set, struct epoll_event *events, int room, int longest),
       set, events, room, longest)
WAITER(epoll_pwait, (int set, struct epoll_event *events, int room, int longest,
                     const sigset_t *mask), set, events, room, longest, mask)

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C library's names */
/* What the inline putc_unlocked and getc_unlocked call. */
STREAM_WRITER(int, __overflow, (FILE *stream, int character), stream, character)
STREAM_READER(int, __uflow, (FILE *stream), stream)

/* What code that is compiled with _FORTIFY_SOURCE calls. */
STREAM_WRITER(int, __vfprintf_chk, (FILE *stream, int level, const char *format, va_list list),
              stream, level, format, list)
VARIADIC(__fprintf_chk, (FILE *stream, int level, const char *format, ...),
         __vfprintf_chk(stream, level, format, list))
WRITER(int, __vdprintf_chk, (int fd, int level, const char *format, va_list list),
       level, format, list)
VARIADIC(__dprintf_chk, (int fd, int level, const char *format, ...),
         __vdprintf_chk(fd, level, format, list))
STREAM_READER(char *, __fgets_chk, (char *text, size_t limit, int room, FILE *stream),
              text, limit, room, stream)
STREAM_READER(size_t, __fread_chk, (void *data, size_t limit, size_t size, size_t count,
                                    FILE *stream), data, limit, size, count, stream)
READER(ssize_t, __read_chk, (int fd, void *data, size_t bytes, size_t limit), data, bytes, limit)
READER(ssize_t, __pread_chk, (int fd, void *data, size_t bytes, off_t at, size_t limit),
       data, bytes, at, limit)
READER(ssize_t, __pread64_chk, (int fd, void *data, size_t bytes, off64_t at, size_t limit),
       data, bytes, at, limit)
READER(ssize_t, __recv_chk, (int fd, void *data, size_t bytes, size_t limit, int flags),
       data, bytes, limit, flags)
READER(ssize_t, __recvfrom_chk, (int fd, void *data, size_t bytes, size_t limit, int flags,
                                 __SOCKADDR_ARG from, socklen_t *size),
       data, bytes, limit, flags, from, size)
WAITER(__poll_chk, (struct pollfd *all, nfds_t count, int longest, size_t limit),
       all, count, longest, limit)
WAITER(__ppoll_chk, (struct pollfd *all, nfds_t count, const struct timespec *longest,
                     const sigset_t *mask, size_t limit), all, count, longest, mask, limit)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
/* clang-format on */

ssize_t pwrite(int fd, const void *data, size_t bytes, off_t at) __attribute__((alias("pwrite64")));
ssize_t pread(int fd, void *data, size_t bytes, off_t at) __attribute__((alias("pread64")));

/* A reader sees it as the end of the file. */
int close(int fd)
{
    before_write(fd);
    return NEXT(close)(fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
