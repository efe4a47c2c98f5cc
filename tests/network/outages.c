/* Jobs on two test hosts that must outlive a fault which is not one. `number` is in seconds. */
#include "../mistakes/cases.h"

#include <netinet/in.h>
#include <sys/socket.h>

/* Returns once the link is down. Closing the stream waits until it is up again. */
static FILE *begin_outage(void)
{
    char command[200];
    snprintf(command, sizeof command,
             "ip -n host1 link set eth0 down && echo && sleep %ld && ip -n host1 link set eth0 up",
             number);
    FILE *shell = popen(command, "r"); /* NOLINT(cert-env33-c): the command is the test's own */
    CHECK(shell && fgetc(shell) == '\n');
    return shell;
}

/* Each add must be applied once, whichever connections carry it. */
void amid_traffic(void)
{
    enum {
        ROUNDS = 300,
        ADDS = 5000
    };
    FILE *outage = NULL;
    for (long round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < ADDS; i++)
            shmem_long_atomic_add(block, 2, last - me);
        if (me == 0 && round == ROUNDS / 2)
            outage = begin_outage();
        shmem_fence();
        CHECK_EQUAL(shmem_long_atomic_fetch_inc(block, last - me),
                    (round + 1) * (2 * ADDS + 1) - 1);
    }
    CHECK(!outage || pclose(outage) == 0);
}

/* On 2+2 PEs, the second of each host has yet to talk to the other. */
void at_first_contact(void)
{
    FILE *outage = NULL;
    if (me == 0) {
        outage = begin_outage();
        fclose(fopen("down", "w"));
    }
    while (access("down", F_OK) != 0)
        nap(10);
    CHECK_EQUAL(shmem_long_atomic_fetch_inc(block, last - me), 0);
    CHECK(!outage || pclose(outage) == 0);
}

/* TCP's own keep-alive would end an idle connection after half a minute, whatever the time-out. */
void idle_connections_are_not_probed(void)
{
    int remote = 0;
    shmem_long_atomic_fetch_inc(block, last - me);
    for (int fd = 0; fd < 200; fd++) {
        struct sockaddr_in own, peer;
        int keeps_alive;
        if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) != 0 ||
            getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) != 0 ||
            peer.sin_family != AF_INET || peer.sin_addr.s_addr == own.sin_addr.s_addr)
            continue;
        CHECK(getsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &keeps_alive, &(socklen_t){sizeof(int)}) ==
              0);
        CHECK(!keeps_alive);
        remote++;
    }
    CHECK(remote > 0);
}

static int stop;

static void *put_and_fence(void *cell)
{
    for (long count = 1; !__atomic_load_n(&stop, __ATOMIC_RELAXED); count++) {
        shmem_long_p(cell, count, me);
        shmem_fence();
    }
    return NULL;
}

/* PE 0's threads are always in the library, and PE 1 waits for it. */
void beside_fencing_threads(void)
{
    pthread_t threads[8];
    const int count = me == 0 ? 8 : 0;
    for (int i = 0; i < count; i++)
        threads[i] = start_thread(put_and_fence, &block[i]);
    nap(number * 1000);
    __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
    for (int i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}
