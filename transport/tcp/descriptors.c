#include "transport/tcp/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/log.h"
#include "transport/host.h"

#define EVENTS_PER_POLL 32

/* By how many the soft limit rises when the program has used up what start-up allowed for. */
#define MORE_DESCRIPTORS 64

/* Not a variable of the library's, since a child may still share those with its parent when it runs
 * the handler. NULL if there are no fork handlers. */
static struct {
    /* Held across a fork, and while a descriptor is made or closed, so the child's tables are true.
     */
    pthread_mutex_t lock;
    struct iso_tcp_descriptors *sets;
} * process;

static void take_lock(void)
{
    pthread_mutex_lock(&process->lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&process->lock);
}

static void close_all(struct iso_tcp_descriptors *set)
{
    for (size_t fd = 0; fd < set->room; fd++) {
        if (set->by_fd[fd])
            close((int)fd);
        set->by_fd[fd] = NULL;
    }
    if (set->epoll >= 0)
        close(set->epoll);
    set->epoll = -1;
}

static void close_in_child(void)
{
    for (struct iso_tcp_descriptors *set = process->sets; set; set = set->next)
        close_all(set);
    release_lock();
}

/* Before all other handlers, and so closest to the system call: the progress thread needs the lock,
 * and the heap's handlers can take as long as a copy of the heap. */
__attribute__((constructor(101))) static void install_handlers(void)
{
    process = calloc(1, sizeof *process);
    if (process && (pthread_mutex_init(&process->lock, NULL) != 0 ||
                    pthread_atfork(take_lock, release_lock, close_in_child) != 0)) {
        free(process);
        process = NULL;
    }
}

static void close_keeping_errno(int fd)
{
    int error = errno;
    close(fd);
    errno = error;
}

static int above_standard_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int higher = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close_keeping_errno(fd);
    return higher;
}

static bool make_room(struct iso_tcp_descriptors *set, size_t fd)
{
    if (fd < set->room)
        return true;
    size_t room = iso_max(2 * fd, 256);
    struct iso_tcp_watch **by_fd = reallocarray((void *)set->by_fd, room, sizeof(void *));
    if (!by_fd)
        return false;
    memset((void *)(by_fd + set->room), 0, (room - set->room) * sizeof(void *));
    set->by_fd = by_fd;
    set->room = room;
    return true;
}

iso_status iso_tcp_descriptors_open(struct iso_tcp_descriptors *set)
{
    if (!process)
        return iso_fail("malloc has no memory for a fork handler");
    take_lock();
    *set = (struct iso_tcp_descriptors){above_standard_streams(epoll_create1(EPOLL_CLOEXEC)),
                                        .next = process->sets};
    int error = errno;
    process->sets = set;
    release_lock();
    return set->epoll >= 0 ? ISO_OK
                           : iso_fail("epoll_create1: %s", iso_tcp_error_format(error).chars);
}

void iso_tcp_descriptors_close(struct iso_tcp_descriptors *set)
{
    if (!process)
        return;
    take_lock();
    struct iso_tcp_descriptors **at = &process->sets;
    while (*at && *at != set)
        at = &(*at)->next;
    if (*at) {
        *at = set->next;
        close_all(set);
    }
    release_lock();
    free((void *)set->by_fd);
    *set = (struct iso_tcp_descriptors){.epoll = -1};
}

static bool control(const struct iso_tcp_descriptors *set, int operation, int fd, uint32_t events)
{
    return epoll_ctl(set->epoll, operation, fd, &(struct epoll_event){events, {.fd = fd}}) == 0;
}

static bool add(struct iso_tcp_descriptors *set, struct iso_tcp_watch *watch, int (*make)(int),
                int argument)
{
    take_lock();
    int fd = make(argument);
    if (fd < 0 && errno == EMFILE) {
        iso_host_allow_descriptors(iso_host_descriptor_limit() + MORE_DESCRIPTORS);
        fd = make(argument);
    }
    fd = above_standard_streams(fd);
    if (fd >= 0 && !(make_room(set, (size_t)fd) && control(set, EPOLL_CTL_ADD, fd, EPOLLIN))) {
        close_keeping_errno(fd);
        fd = -1;
    }
    if (fd >= 0)
        set->by_fd[fd] = watch;
    watch->fd = fd;
    release_lock();
    return fd >= 0;
}

static int make_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int make_accepted(int listener)
{
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

static int make_timer(int clock)
{
    return timerfd_create(clock, TFD_NONBLOCK | TFD_CLOEXEC);
}

bool iso_tcp_open_socket(struct iso_tcp_descriptors *set, struct iso_tcp_watch *watch, int family)
{
    return add(set, watch, make_socket, family);
}

bool iso_tcp_open_accepted(struct iso_tcp_descriptors *set, struct iso_tcp_watch *watch,
                           int listener)
{
    return add(set, watch, make_accepted, listener);
}

bool iso_tcp_open_timer(struct iso_tcp_descriptors *set, struct iso_tcp_watch *watch)
{
    return add(set, watch, make_timer, CLOCK_MONOTONIC);
}

static void change(const struct iso_tcp_descriptors *set, int operation, int fd, uint32_t events)
{
    if (!control(set, operation, fd, events))
        iso_fatal_network("cannot watch the network's descriptor %d: %m; check that the program "
                          "closes only its own descriptors",
                          fd);
}

void iso_tcp_watch_for(const struct iso_tcp_descriptors *set, const struct iso_tcp_watch *watch,
                       uint32_t events)
{
    change(set, EPOLL_CTL_MOD, watch->fd, events);
}

void iso_tcp_watch_move(struct iso_tcp_descriptors *set, struct iso_tcp_watch *from,
                        struct iso_tcp_watch *to)
{
    to->fd = from->fd;
    from->fd = -1;
    set->by_fd[to->fd] = to;
}

void iso_tcp_watch_close(struct iso_tcp_descriptors *set, struct iso_tcp_watch *watch)
{
    if (watch->fd < 0)
        return;
    /* Closing alone would leave it in the set while a child that has yet to exec has a copy. */
    change(set, EPOLL_CTL_DEL, watch->fd, 0);
    take_lock();
    set->by_fd[watch->fd] = NULL;
    close(watch->fd);
    release_lock();
    watch->fd = -1;
}

bool iso_tcp_descriptors_poll(const struct iso_tcp_descriptors *set, struct iso_tcp_link *link)
{
    struct epoll_event events[EVENTS_PER_POLL];
    int count = epoll_wait(set->epoll, events, EVENTS_PER_POLL, 0);
    if (count < 0 && errno != EINTR)
        iso_fatal_network("cannot poll the network: %m; check that the program closes only its own "
                          "descriptors");
    for (int i = 0; i < count; i++) {
        struct iso_tcp_watch *watch = set->by_fd[events[i].data.fd];
        if (watch) /* or an earlier event has closed it */
            watch->ready(link, watch, events[i].events);
    }
    return count > 0;
}

bool iso_tcp_is_shortage(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM ||
           error == ENOSPC;
}

struct iso_tcp_error_text iso_tcp_error_format(int error)
{
    struct iso_tcp_error_text text;
    if (error == EMFILE)
        snprintf(text.chars, sizeof text.chars,
                 "too many open files; raise ulimit -n, which is %zu", iso_host_descriptor_limit());
    else
        snprintf(text.chars, sizeof text.chars, "%s", strerror(error));
    return text;
}
