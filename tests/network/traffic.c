/* Scenes between nodes, chosen by argument. Each prints its measurement for the test to judge. */
#define _GNU_SOURCE
#include "check.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int me, npes;
static long word;

static long status_number(const char *label)
{
    char line[256];
    long number = -1;
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, label, strlen(label)) == 0)
            number = strtol(line + strlen(label), NULL, 10);
    fclose(status);
    return number;
}

static long microseconds(clockid_t clock)
{
    struct timespec now;
    CHECK(clock_gettime(clock, &now) == 0);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void await_file(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(1000);
}

/* The target's child stops it, progress thread and all, until the sender has ceased to advance. */
static void stop_while_sender_advances(const char *path)
{
    pid_t target = getpid();
    pid_t child = fork();
    CHECK(child >= 0);
    if (child > 0)
        return;
    kill(target, SIGSTOP);
    int file = open(path, O_CREAT | O_RDONLY, 0600);
    for (off_t seen = -1, now; (now = lseek(file, 0, SEEK_END)) != seen || now == 0; seen = now)
        usleep(300000);
    _exit(kill(target, SIGCONT));
}

static void flood(void)
{
    const long count = 30000000;
    const char *path = "/run/tmp/flood"; /* the test hosts' own; it grows as the sender advances */
    long before = status_number("VmHWM:");
    if (me == 1)
        stop_while_sender_advances(path);
    await_file(path);
    int progress = open(path, O_WRONLY | O_APPEND);
    for (long i = 0; me == 0 && i < count; i++) {
        CHECK(i % 100000 != 0 || write(progress, "", 1) == 1);
        shmem_long_atomic_add(&word, i % 3, 1);
    }
    shmem_barrier_all();
    CHECK_EQUAL(word, me == 1 ? count : 0);
    printf("grew_kib %ld\n", status_number("VmHWM:") - before);
}

/* Non-blocking gets are bounded too, although their answers are far larger than they are. */
static void fetch_flood(void)
{
    static char source[8192], dest[8192];
    memset(source, 'a' + me, sizeof source);
    shmem_barrier_all();
    long before = status_number("VmHWM:");
    for (int i = 0; me == 0 && i < 40000; i++)
        shmem_getmem_nbi(dest, source, sizeof source, 1);
    shmem_barrier_all();
    CHECK_EQUAL(dest[8191], me == 0 ? 'b' : 0);
    printf("grew_kib %ld\n", status_number("VmHWM:") - before);
}

static void idle(void)
{
    shmem_long_atomic_inc(&word, (me + 1) % npes);
    shmem_barrier_all();
    long before = microseconds(CLOCK_PROCESS_CPUTIME_ID);
    sleep(2);
    printf("cpu_us %ld\n", microseconds(CLOCK_PROCESS_CPUTIME_ID) - before);
}

static long packets_sent(void)
{
    char line[512];
    long packets = -1;
    FILE *devices = fopen("/proc/net/dev", "r");
    CHECK(devices);
    while (fgets(line, sizeof line, devices)) {
        char *field = strstr(line, "eth0:");
        for (int i = 0; field && i < 10; i++) /* the tenth number */
            packets = strtol(field + (i == 0 ? strlen("eth0:") : 0), &field, 10);
    }
    fclose(devices);
    return packets;
}

/* Ten thousand operations of each kind that is batched. */
static void stream(void)
{
    enum {
        COUNT = 10000
    };
    static long cells[2 * COUNT], fetched[COUNT], got[COUNT];
    static uint64_t signal;
    shmem_barrier_all();
    long before = packets_sent();
    for (int i = 0; me == 0 && i < COUNT; i++) {
        shmem_long_p(&cells[i], i, 1);
        shmem_long_atomic_fetch_inc_nbi(&fetched[i], &word, 1);
        shmem_long_get_nbi(&got[i], &cells[2 * COUNT - 1], 1, 1);
        shmem_signal_add(&signal, 2, 1);
    }
    shmem_barrier_all();
    CHECK_EQUAL(cells[COUNT - 1], me == 1 ? COUNT - 1 : 0);
    CHECK_EQUAL(signal, me == 1 ? 2 * COUNT : 0);
    CHECK_EQUAL(fetched[COUNT - 1], me == 0 ? COUNT - 1 : 0);
    if (me == 0)
        printf("packets %ld\n", packets_sent() - before);
}

/* With no sync between them but for a barrier after each tenth. */
static void fcollects(void)
{
    enum {
        CALLS = 1000,
        COUNT = 128 /* more would draw acknowledgements of their own from TCP */
    };
    static long source[COUNT];
    long *dest = shmem_malloc((size_t)npes * sizeof source);
    long before = packets_sent();
    for (long call = 0; call < CALLS; call++) {
        for (long i = 0; i < COUNT; i++)
            source[i] = call + (long)me * COUNT + i;
        shmem_long_fcollect(SHMEM_TEAM_WORLD, dest, source, COUNT);
        for (long i = 0; i < (long)npes * COUNT; i++)
            CHECK_EQUAL(dest[i], call + i);
        if (call % 10 == 0)
            shmem_barrier_all();
    }
    if (me == 0)
        printf("packets %ld\n", packets_sent() - before);
}

static void sums(void)
{
    enum {
        CALLS = 1000,
        COUNT = 128
    };
    static long terms[COUNT];
    long before = packets_sent();
    for (long call = 0; call < CALLS; call++) {
        for (long i = 0; i < COUNT; i++)
            terms[i] = call * i + me;
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, terms, terms, COUNT);
        for (long i = 0; i < COUNT; i++)
            CHECK_EQUAL(terms[i], call * i * npes + (long)npes * (npes - 1) / 2);
    }
    if (me == 0)
        printf("packets %ld\n", packets_sent() - before);
}

/* The root ends by spinning outside the library, so its last batch must leave with no call. */
static void broadcasts(void)
{
    static long item, finished;
    long before = packets_sent();
    for (long call = 0; call < 10000; call++) {
        item = me == 0 ? call : -1;
        shmem_long_broadcast(SHMEM_TEAM_WORLD, &item, &item, 1, 0);
        CHECK_EQUAL(item, call);
    }
    shmem_long_atomic_inc(&finished, 0);
    while (me == 0 && __atomic_load_n(&finished, __ATOMIC_ACQUIRE) < npes)
        usleep(100);
    printf("packets %ld\n", packets_sent() - before);
}

/* The readers call only once the root has finished. */
static void late_readers(void)
{
    enum {
        CALLS = 8,
        COUNT = 64 * 1024 / sizeof(long)
    };
    static long data[COUNT];
    if (me > 0)
        shmem_long_wait_until(&word, SHMEM_CMP_EQ, 1);
    for (long call = 0; call < CALLS; call++) {
        for (long i = 0; i < COUNT; i++)
            data[i] = me == 0 ? call + i : -1;
        shmem_long_broadcast(SHMEM_TEAM_WORLD, data, data, COUNT, 0);
        for (long i = 0; i < COUNT; i++)
            CHECK_EQUAL(data[i], call + i);
    }
    for (int pe = 1; me == 0 && pe < npes; pe++)
        shmem_long_atomic_set(&word, 1, pe);
    printf("calls %d\n", CALLS);
}

static long count_sockets(void)
{
    long sockets = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    CHECK(descriptors);
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        char target[16] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) > 0)
            sockets += strncmp(target, "socket:", strlen("socket:")) == 0;
    }
    closedir(descriptors);
    return sockets;
}

/* Collectives of every size, and the connections that they leave behind. */
static void connections(void)
{
    enum {
        LONG_VECTOR = 20000
    };
    long before = count_sockets();
    long *source = shmem_malloc(LONG_VECTOR * sizeof(long));
    long *dest = shmem_malloc((size_t)npes * LONG_VECTOR * sizeof(long));
    for (size_t count = 1; count <= LONG_VECTOR; count *= LONG_VECTOR) {
        for (size_t i = 0; i < count; i++)
            source[i] = me + (long)i;
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest, source, count);
        for (size_t i = 0; i < count; i++)
            CHECK_EQUAL(dest[i], npes * (npes - 1L) / 2 + npes * (long)i);
        shmem_sync_all();
        shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, source, count, npes - 1);
        for (size_t i = 0; i < count; i++)
            CHECK_EQUAL(dest[i], npes - 1 + (long)i);
        shmem_sync_all();
        shmem_long_fcollect(SHMEM_TEAM_WORLD, dest, source, count);
        for (size_t i = 0; i < (size_t)npes * count; i++)
            CHECK_EQUAL(dest[i], i / count + i % count);
        shmem_sync_all();
    }
    printf("new_sockets %ld\n", count_sockets() - before);
}

static int pestering = 1;

static void *pester(void *target)
{
    while (__atomic_load_n(&pestering, __ATOMIC_RELAXED)) {
        shmem_long_p(&word, 1, *(int *)target);
        shmem_pe_quiet(target, 1);
    }
    return NULL;
}

/* Other threads always have something outstanding, which is none of this thread's business. */
static void busy_siblings(void)
{
    enum {
        THREADS = 12,
        QUIETS = 20
    };
    pthread_t threads[THREADS];
    int targets[THREADS];
    static long counted;
    for (int i = 0; me == 0 && i < THREADS; i++) {
        targets[i] = 1 + i % (npes - 1);
        CHECK(pthread_create(&threads[i], NULL, pester, &targets[i]) == 0);
    }
    for (int i = 0; me == 0 && i < QUIETS; i++) {
        usleep(1000);
        shmem_long_atomic_inc(&counted, 1);
        shmem_quiet();
    }
    __atomic_store_n(&pestering, 0, __ATOMIC_RELAXED);
    for (int i = 0; me == 0 && i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    shmem_barrier_all();
    printf("counted %ld\n", counted);
}

static void libraries(void)
{
    char line[512];
    long mappings = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps))
        mappings += strstr(line, "/libucp.") != NULL;
    fclose(maps);
    printf("ucx_mappings %ld\n", mappings);
}

static void restarts(void)
{
    for (int round = 1; round <= 8; round++) {
        shmem_long_atomic_inc(&word, (me + 1) % npes);
        usleep((me + round) % npes == 0 ? 30000 : 0);
        shmem_finalize();
        CHECK_EQUAL(word, round);
        shmem_init();
    }
    printf("word %ld\n", word);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"flood", flood},       {"fetch_flood", fetch_flood},     {"idle", idle},
        {"stream", stream},     {"connections", connections},     {"libraries", libraries},
        {"restarts", restarts}, {"busy_siblings", busy_siblings}, {"fcollects", fcollects},
        {"sums", sums},         {"broadcasts", broadcasts},       {"late_readers", late_readers}};
    CHECK(argc == 2);
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    for (size_t i = 0; i < sizeof scenes / sizeof scenes[0]; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
    shmem_finalize();
    return 0;
}
