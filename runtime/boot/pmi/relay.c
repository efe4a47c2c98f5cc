#include "runtime/boot/pmi/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/os.h"

#define INIT "cmd=init "
#define ANSWER "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n"

static struct {
    int clients;
    int launcher;
    unsigned inits;
} relay;

/* A client writes a request in one piece. No signal comes to this thread. */
static bool pass_on(int from, int to)
{
    char text[4096];
    ssize_t bytes = recv(from, text, sizeof text - 1, 0);
    if (bytes <= 0)
        return false;
    text[bytes] = '\0';
    if (strncmp(text, INIT, strlen(INIT)) == 0 && relay.inits++ > 0)
        return send(from, ANSWER, strlen(ANSWER), MSG_NOSIGNAL) > 0;
    return send(to, text, (size_t)bytes, MSG_NOSIGNAL) == bytes;
}

static void *run(void *unused)
{
    struct pollfd ends[] = {{relay.clients, POLLIN, 0}, {relay.launcher, POLLIN, 0}};
    for (bool is_open = true; is_open;) {
        if (poll(ends, 2, -1) <= 0)
            continue;
        int ready = ends[0].revents ? 0 : 1;
        is_open = pass_on(ends[ready].fd, ends[1 - ready].fd);
    }
    shutdown(relay.clients, SHUT_RDWR);
    return unused;
}

iso_status iso_pmi_relay_start(int fd)
{
    int pair[2];
    pthread_t thread;
    relay.launcher = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (relay.launcher < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0 ||
        dup2(pair[0], fd) < 0)
        return iso_fail("cannot share PMI_FD=%d with MPI: %m", fd);
    close(pair[0]);
    relay.clients = pair[1];
    if (iso_thread_start("pmi", run, NULL, &thread) != ISO_OK)
        return ISO_FAILED;
    pthread_detach(thread);
    return ISO_OK;
}
