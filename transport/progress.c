/* The progress thread. It serves peers while the program computes, sends batches that have grown
 * old, and notices peers that have fallen silent. It sleeps on UCX's descriptor, except while the
 * program itself polls: then every arrival would wake it for nothing, so it stands aside
 * until a tick after the last poll. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/annotate.h"
#include "base/log.h"
#include "base/os.h"
#include "transport/state.h"

/* As long as batches' promise of a millisecond allows: waking the thread takes the core from the
 * program, for 25 microseconds in a virtual machine. */
#define TICK (800 * ISO_US)

/* A program that polled this lately is taken to be waiting still. */
#define STILL_POLLING (200 * ISO_US)

/* A time-out is counted in rounds rather than by the clock, so a job survives being suspended. */
#define ROUNDS_PER_TIMEOUT 6

static struct {
    pthread_t thread;
    bool running;
    bool stop;
    int doorbell;
    int events;
    int alarm; /* ends the thread's standing aside; the program keeps putting it off */
    uint64_t next_reprieve;
    uint64_t next_round;
} self;

static bool progress(void)
{
    iso_net_send_closed();
    if (iso_ucx.ucp_worker_progress(iso_net.worker) == 0)
        return false;
    iso_net_send_closed();
    ISO_POKE(iso_net.activity, iso_net.activity + 1);
    return true;
}

static void set_alarm(void)
{
    struct itimerspec once = {.it_value = iso_timespec(TICK)};
    if (timerfd_settime(self.alarm, 0, &once, NULL) != 0)
        iso_fatal_network("cannot set the progress thread's timer: %m");
}

bool iso_net_progress_for_thread(void)
{
    uint64_t now = iso_now();
    ISO_POKE(iso_net.last_poll, now);
    if (now >= self.next_reprieve) {
        self.next_reprieve = now + TICK * 3 / 4;
        iso_net_close_all();
        set_alarm();
    }
    return progress();
}

static void ring(void)
{
    if (eventfd_write(self.doorbell, 1) != 0)
        iso_fatal_network("cannot wake the progress thread: %m");
}

void iso_net_wake_thread(void)
{
    if (!iso_net.thread_asleep)
        return;
    iso_net.thread_asleep = false;
    ring();
}

static void check_on_peers(void)
{
    if (iso_net.config.watched_pe >= 0)
        iso_net_peer(iso_net.config.watched_pe);
    for (struct iso_net_peer *peer = iso_net.known; peer; peer = peer->next_known) {
        if (++peer->silent_rounds == ROUNDS_PER_TIMEOUT) {
            char cause[200];
            snprintf(cause, sizeof cause,
                     "no answer within ISOHEAP_PEER_TIMEOUT=%" PRIu64 " seconds; its host or the "
                     "network has failed, or a debugger has stopped it (0 waits for ever)",
                     iso_net.config.peer_timeout / ISO_SECOND);
            iso_net_lost(peer, cause);
        }
        /* Even unasked: on a slow link, the peer's question may be queued behind its data. */
        iso_net_send_soon(peer);
        peer->ask |= peer->silent_rounds > 1;
    }
}

/* Returns how long the thread may sleep before the next round. */
static uint64_t keep_watch(uint64_t now)
{
    uint64_t period = iso_net.config.peer_timeout / ROUNDS_PER_TIMEOUT;
    if (now >= self.next_round) {
        if (ISO_PEEK(iso_net.watching) && !ISO_PEEK(iso_net.closing))
            check_on_peers();
        self.next_round = now + period;
    }
    return self.next_round - now;
}

/* Returns whether UCX has nothing more to do, and will signal its descriptor when it has. */
static bool serve_and_arm(void)
{
    if (progress())
        return false;
    ucs_status_t status = iso_ucx.ucp_worker_arm(iso_net.worker);
    if (status != UCS_OK && status != UCS_ERR_BUSY)
        iso_fatal_network("ucp_worker_arm: %s", iso_ucx.ucs_status_string(status));
    return status == UCS_OK;
}

/* `also` is a second descriptor to wake on, or -1. */
static void doze(int also, uint64_t longest)
{
    struct pollfd fds[] = {{self.doorbell, POLLIN, 0}, {also, POLLIN, 0}};
    struct timespec span = iso_timespec(longest);
    eventfd_t rings;
    if (ppoll(fds, 2, longest == ISO_FOREVER ? NULL : &span, NULL) < 0) {
        if (errno != EINTR)
            iso_fatal_network("the progress thread cannot wait: %m");
    } else if (fds[0].revents && eventfd_read(self.doorbell, &rings) != 0) {
        iso_fatal_network("the progress thread's descriptor is gone: %m");
    }
}

static void *run(void *unused)
{
    uint64_t next_tick = 0;
    iso_net.config.place_thread();
    iso_annotate_ignore_writes(true);

    while (!ISO_PEEK(self.stop)) {
        uint64_t now = iso_now();
        uint64_t activity = iso_net_activity();
        bool aside = now < ISO_PEEK(iso_net.last_poll) + STILL_POLLING;
        if (now >= next_tick) {
            next_tick = now + TICK;
            /* Whoever holds the lock next sends them. */
            ISO_POKE(iso_net.overdue, ISO_PEEK(iso_net.open_batches) > 0);
        }
        if (aside && !ISO_PEEK(iso_net.overdue) && now < self.next_round) {
            set_alarm();
            doze(self.alarm, self.next_round - now);
            continue;
        }
        if (ISO_PEEK(iso_net.contenders) || !iso_net_try_lock()) {
            doze(-1, TICK / 16);
            continue;
        }
        if (ISO_PEEK(iso_net.overdue))
            iso_net_close_all();
        uint64_t longest = keep_watch(now);
        iso_net_send_closed();
        bool armed = !aside && serve_and_arm();
        iso_net.thread_asleep = armed && !iso_net_is_moving();
        if (!iso_net.thread_asleep)
            longest = next_tick - now;
        iso_net_unlock();

        if (armed)
            doze(self.events, longest);
        else if (!aside && iso_net_activity() == activity)
            sched_yield(); /* UCX is waiting for something that has no event */
    }
    iso_annotate_ignore_writes(false);
    return unused;
}

iso_status iso_net_start_thread(void)
{
    ucs_status_t status = iso_ucx.ucp_worker_get_efd(iso_net.worker, &self.events);
    if (status != UCS_OK)
        return iso_fail("ucp_worker_get_efd: %s", iso_ucx.ucs_status_string(status));
    self.doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (self.doorbell < 0)
        return iso_fail("eventfd: %m");
    self.alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (self.alarm < 0) {
        close(self.doorbell);
        return iso_fail("timerfd_create: %m");
    }
    self.stop = false;
    uint64_t period = iso_net.config.peer_timeout / ROUNDS_PER_TIMEOUT;
    self.next_round = period ? iso_now() + period : ISO_FOREVER;
    self.running = iso_thread_start("net", run, &self.thread) == ISO_OK;
    if (!self.running) {
        close(self.doorbell);
        close(self.alarm);
    }
    return self.running ? ISO_OK : ISO_FAILED;
}

void iso_net_stop_thread(void)
{
    if (!self.running)
        return;
    ISO_POKE(self.stop, true);
    ring();
    pthread_join(self.thread, NULL);
    close(self.doorbell);
    close(self.alarm);
    self.running = iso_net.thread_asleep = false;
}
