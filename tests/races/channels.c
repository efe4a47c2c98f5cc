/* channels SEND RECEIVE: a thread gets into a buffer and sends word by one call. The main one
 * receives that by another and reads the buffer. With "nothing" for RECEIVE, that is a race. */
#define _GNU_SOURCE
#ifdef FORTIFIED
#define _FORTIFY_SOURCE 2
#endif
#include <poll.h>
#include <pthread.h>
#include <shmem.h>
#include <signal.h>
#include <string.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

#define WAY(name, works) (strcmp(way, name) == 0 && (works))

static long source[4], dest[4];
static int ends[2];
static int unseen[2]; /* a pipe, whose raw system calls the detector does not see */
static FILE *in, *out;
static pthread_t receiver;
static sigset_t signals;
static pthread_barrier_t barrier;
static volatile size_t one = 1; /* a size that only the C library can check */

static int meet(void)
{
    int result = pthread_barrier_wait(&barrier);
    return result == 0 || result == PTHREAD_BARRIER_SERIAL_THREAD;
}

static void *send_word(void *way)
{
    shmem_long_get(dest, source, 4, 0);
    CHECK(WAY("write", write(ends[1], "1\n", 2) == 2) ||
          WAY("dprintf", dprintf(ends[1], "%zu\n", one) == 2) ||
          WAY("fprintf", fprintf(out, "%zu\n", one) == 2) || WAY("fputc", fputc('1', out) == '1') ||
          WAY("putc_unlocked", putc_unlocked('1', out) == '1') ||
          WAY("pthread_sigqueue", pthread_sigqueue(receiver, SIGUSR2, (union sigval){0}) == 0) ||
          WAY("sigqueue", sigqueue(getpid(), SIGUSR2, (union sigval){0}) == 0) ||
          WAY("barrier", meet()) || WAY("kill", kill(getpid(), SIGUSR2) == 0));
    CHECK(syscall(SYS_write, unseen[1], "", 1) == 1);
    return NULL;
}

static void receive_word(const char *way)
{
    char text[8];
    int number;
    struct pollfd polled[] = {{ends[0], POLLIN, 0}};
    fd_set set;
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    CHECK(WAY("nothing", syscall(SYS_read, unseen[0], text, 1) == 1) || WAY("barrier", meet()) ||
          WAY("read", read(ends[0], text, one) == 1) ||
          WAY("recv", recv(ends[0], text, one, 0) == 1) ||
          WAY("fgets", fgets(text, (int)one + 1, in)) ||
          WAY("fread", fread(text, 1, one, in) == 1) ||
          WAY("fscanf", fscanf(in, "%c", text) == 1 && text[0] == '1') ||
          WAY("fgetc", fgetc(in) == '1') || WAY("getc_unlocked", getc_unlocked(in) == '1') ||
          WAY("poll", poll(polled, one, -1) == 1) ||
          WAY("pselect", pselect(ends[0] + 1, &set, NULL, NULL, NULL, NULL) == 1) ||
          WAY("sigwait", sigwait(&signals, &number) == 0));
}

int main(int argc, char **argv)
{
    pthread_t sender;
    receiver = pthread_self();
    CHECK(argc == 3 && pipe(unseen) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    in = fdopen(ends[0], "r");
    out = fdopen(ends[1], "w");
    CHECK(in && out && setvbuf(out, NULL, _IONBF, 0) == 0);
    CHECK(sigaddset(&signals, SIGUSR2) == 0 && pthread_sigmask(SIG_BLOCK, &signals, NULL) == 0);
    CHECK(pthread_barrier_init(&barrier, NULL, 2) == 0);
    shmem_init();
    CHECK(pthread_create(&sender, NULL, send_word, argv[1]) == 0);
    receive_word(argv[2]);
    CHECK_EQUAL(dest[2], 0);
    CHECK(pthread_join(sender, NULL) == 0);
    shmem_finalize();
}
