#include "tests/unit/forked_group.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/require.h"

enum {
    VOTE = -1,
    RETURN = -2
}; /* the step of a broadcast is its root */

static struct {
    pthread_barrier_t barrier;
    int steps[GROUP_LIMIT];
    iso_status votes[GROUP_LIMIT];
    char data[1024];
} * shared;

static struct iso_group group;

static void enter(int step)
{
    shared->steps[group.pe] = step;
    pthread_barrier_wait(&shared->barrier);
    for (int pe = 0; pe < group.size; pe++)
        REQUIRE(shared->steps[pe] == step);
}

static void broadcast(const struct iso_group *all, int root, void *data, size_t bytes)
{
    REQUIRE(bytes <= sizeof shared->data);
    if (all->pe == root)
        memcpy(shared->data, data, bytes);
    enter(root);
    memcpy(data, shared->data, bytes);
    pthread_barrier_wait(&shared->barrier);
}

static void node_broadcast(const struct iso_group *all, void *data, size_t bytes)
{
    broadcast(all, 0, data, bytes);
}

static iso_status vote(const struct iso_group *all, iso_status mine)
{
    shared->votes[group.pe] = mine;
    enter(VOTE);
    int speaker = 0;
    for (int pe = 1; pe < group.size; pe++)
        speaker = shared->votes[pe] > shared->votes[speaker] ? pe : speaker;
    iso_status worst = shared->votes[speaker];
    pthread_barrier_wait(&shared->barrier);
    if (worst == ISO_FAILED)
        broadcast(all, speaker, iso_failure(), ISO_FAILURE_SIZE);
    return worst;
}

void *group_memory(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

bool group_run(int size, void (*body)(const struct iso_group *group))
{
    pthread_barrierattr_t attributes;
    shared = group_memory(sizeof *shared);
    REQUIRE(size <= GROUP_LIMIT && pthread_barrierattr_init(&attributes) == 0);
    REQUIRE(pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED) == 0);
    REQUIRE(pthread_barrier_init(&shared->barrier, &attributes, (unsigned)size) == 0);

    pid_t children[GROUP_LIMIT] = {0};
    for (int pe = 0; pe < size; pe++) {
        children[pe] = fork();
        REQUIRE(children[pe] >= 0);
        if (children[pe] > 0)
            continue;
        signal(SIGSEGV, SIG_DFL); /* cmocka's handler would go on to the next test */
        alarm(60);
        group = (struct iso_group){pe, size, pe, size, vote, broadcast, node_broadcast};
        body(&group);
        enter(RETURN);
        _exit(0);
    }
    bool all_returned = true;
    int status;
    for (pid_t ended; (ended = wait(&status)) > 0;) {
        all_returned &= status == 0;
        for (int pe = 0; pe < size; pe++) {
            if (children[pe] == ended)
                children[pe] = 0;
            if (children[pe] && !all_returned) /* it would wait for the other */
                kill(children[pe], SIGKILL);
        }
    }
    munmap(shared, sizeof *shared);
    return all_returned;
}
