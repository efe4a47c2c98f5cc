#include "transport/wakeup.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/log.h"
#include "base/os.h"

static bool control(const struct iso_wakeup *wakeup, int operation, int fd, uint32_t events)
{
    return epoll_ctl(wakeup->epoll, operation, fd, &(struct epoll_event){events, {.fd = fd}}) == 0;
}

iso_status iso_wakeup_open(struct iso_wakeup *wakeup, int link_descriptor)
{
    *wakeup =
        (struct iso_wakeup){.is_open = true, .link = link_descriptor, .deadline = ISO_FOREVER};
    wakeup->epoll = epoll_create1(EPOLL_CLOEXEC);
    wakeup->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (wakeup->epoll >= 0 && wakeup->timer >= 0 &&
        control(wakeup, EPOLL_CTL_ADD, wakeup->timer, EPOLLIN) &&
        (wakeup->link < 0 || control(wakeup, EPOLL_CTL_ADD, wakeup->link, 0)))
        return ISO_OK;
    iso_status status = iso_fail("cannot make the progress thread's descriptors: %m");
    iso_wakeup_close(wakeup);
    return status;
}

void iso_wakeup_close(struct iso_wakeup *wakeup)
{
    if (wakeup->is_open && wakeup->epoll >= 0)
        close(wakeup->epoll);
    if (wakeup->is_open && wakeup->timer >= 0)
        close(wakeup->timer);
    wakeup->is_open = false;
}

void iso_wakeup_set_timer(struct iso_wakeup *wakeup, uint64_t now, uint64_t deadline)
{
    struct itimerspec once = {0}; /* which stops it */
    if (deadline != ISO_FOREVER)
        once.it_value = iso_timespec(deadline > now ? deadline - now : 1);
    wakeup->deadline = deadline;
    if (wakeup->is_open && timerfd_settime(wakeup->timer, 0, &once, NULL) != 0)
        iso_fatal_network("cannot set the progress thread's timer: %m");
}

void iso_wakeup_listen(struct iso_wakeup *wakeup, bool listen)
{
    if (listen != wakeup->is_listening && wakeup->is_open &&
        !control(wakeup, EPOLL_CTL_MOD, wakeup->link, listen ? EPOLLIN : 0))
        iso_fatal_network("cannot hand the network to or from the progress thread: %m");
    wakeup->is_listening = listen;
}

bool iso_wakeup_sleep(const struct iso_wakeup *wakeup)
{
    struct epoll_event events[2];
    int count = epoll_wait(wakeup->epoll, events, ISO_COUNT(events), -1);
    if (count < 0 && errno != EINTR)
        iso_fatal_network("the progress thread cannot wait: %m");
    return count > 1 || (count == 1 && events[0].data.fd == wakeup->timer);
}
