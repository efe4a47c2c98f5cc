/* What can go wrong only where memory is registered and pinned. Most cases run on two PEs. */
#define _GNU_SOURCE
#include "../mistakes/cases.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <shmemx.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

static void *fill(void *start, size_t bytes, int seed)
{
    CHECK(start);
    for (size_t i = 0; i < bytes / 8; i++)
        ((uint64_t *)start)[i] = i * 1000003 + (size_t)seed;
    return start;
}

static bool holds(const void *start, size_t bytes, int seed)
{
    for (size_t i = 0; i < bytes / 8; i++)
        if (((const uint64_t *)start)[i] != i * 1000003 + (size_t)seed)
            return false;
    return true;
}

/* Each PE puts to the other, and gets the same bytes back. */
static void exchange(void *target, size_t bytes)
{
    void *local = fill(malloc(bytes), bytes, me);
    shmem_putmem(target, local, bytes, last - me);
    shmem_barrier_all();
    CHECK(holds(target, bytes, last - me));
    shmem_getmem(memset(local, 0, bytes), target, bytes, last - me);
    CHECK(holds(local, bytes, me));
    shmem_barrier_all();
    free(local);
}

static long proc_mib(const char *path, const char *field)
{
    char text[8192] = "";
    FILE *file = fopen(path, "r");
    CHECK(file && fread(text, 1, sizeof text - 1, file) && fclose(file) == 0 &&
          strstr(text, field));
    return strtol(strstr(text, field) + strlen(field), NULL, 10) / 1024;
}

static long status_mib(const char *field)
{
    return proc_mib("/proc/self/status", field);
}

void large_transfers_pin_their_target(void)
{
    char *target = shmem_malloc(16 * MIB);
    long before = status_mib("VmPin:");
    for (size_t bytes = 8; bytes <= 16 * MIB; bytes *= 8)
        exchange(target, bytes);
    CHECK(status_mib("VmPin:") - before >= 16);
}

void a_signal_follows_its_data(void)
{
    static uint64_t signal;
    char *target = shmem_malloc(MIB);
    void *source = malloc(MIB);
    for (int round = 1; round <= 10; round++) {
        fill(source, MIB, round);
        if (round % 2) {
            shmem_putmem_signal_nbi(target, source, MIB, &signal, 1, SHMEM_SIGNAL_ADD, last - me);
        } else {
            shmem_putmem_nbi(target, source, MIB, last - me);
            shmem_fence();
            shmem_signal_add(&signal, 1, last - me);
        }
        shmem_signal_wait_until(&signal, SHMEM_CMP_EQ, (uint64_t)round);
        CHECK_EQUAL(((uint64_t *)target)[MIB / 8 - 1], (MIB / 8 - 1) * 1000003 + (size_t)round);
        CHECK(holds(target, MIB, round));
        shmem_barrier_all();
    }
    free(source);
}

static void put_from(const void *source)
{
    for (size_t bytes = 8 * KIB; bytes <= MIB; bytes *= 2) {
        void *target = shmem_calloc(bytes, 1);
        shmem_putmem(target, source, bytes, last - me);
        shmem_barrier_all();
        CHECK(memcmp(target, source, bytes) == 0);
    }
}

void read_only_sources_arrive(void)
{
    static const char table[MIB / (8 * KIB)][8 * KIB] = {{1, 2, 3}, {4}, [127] = {5}};
    put_from(table);
    int file = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
    void *contents = fill(malloc(MIB), MIB, 7);
    CHECK(file >= 0 && write(file, contents, MIB) == MIB);
    void *mapped = mmap(NULL, MIB, PROT_READ, MAP_SHARED, file, 0);
    CHECK(mapped != MAP_FAILED);
    put_from(mapped);
    free(contents);
}

void a_sparse_block_stays_sparse(void)
{
    char *sparse = shmem_malloc(600 * MIB);
    CHECK(sparse);
    exchange(block, 8);
    long before = status_mib("VmRSS:");
    for (size_t at = 0; at < 600 * MIB; at += 20 * MIB)
        exchange(sparse + at, 16 * KIB);
    CHECK(status_mib("VmRSS:") - before < 20);
}

void untouched_blocks_stay_untouched(void)
{
    char *latest = NULL;
    exchange(block, 8);
    long before = status_mib("VmRSS:");
    for (int i = 0; i < 60; i++)
        CHECK((latest = shmem_calloc(10, MIB)));
    exchange(latest, 16 * KIB);
    CHECK(status_mib("VmRSS:") - before < 10);
}

/* Frames that were never registered get huge pages, and then carry transfers like any other. */
void blocks_get_huge_pages(void)
{
    shmemx_heap_info_t info;
    char *pinned = shmem_calloc(4, MIB);
    exchange(pinned + 2 * MIB, MIB);
    char *huge = shmem_malloc(16 * MIB);
    CHECK(shmemx_heap_info(&info) == 0 && info.huge_bytes >= 14 * MIB);
    CHECK(proc_mib("/proc/meminfo", "ShmemHugePages:") >= 14);
    exchange(huge + 4 * MIB, MIB);

    shmem_free(huge);
    shmem_free(pinned);
    CHECK(shmem_malloc(8 * MIB) == pinned);
    exchange(pinned + 2 * MIB, MIB); /* with the old key, so its pages must not have moved */
}

void only_pinned_pages_outlive_their_block(void)
{
    char *freed = memset(shmem_malloc(96 * MIB), 1, 96 * MIB);
    exchange(freed + 40 * MIB, MIB);
    long before = status_mib("RssShmem:");
    shmem_free(freed);
    for (int naps = 0; before - status_mib("RssShmem:") < 80; naps++) {
        CHECK(naps < 2000);
        nap(10);
    }
    char *again = shmem_calloc(96, MIB);
    CHECK(again == freed && again[40 * MIB + 8] == 0);
    shmem_barrier_all();             /* or the other's put may come before that check */
    exchange(again + 40 * MIB, MIB); /* with the old key, which must still lead here */
}

/* PEs 0 and 1 share a host. PE 0 pins the pages, and PE 1 would give them back. */
void pages_that_a_neighbour_has_pinned_stay(void)
{
    char *target = shmem_malloc(MIB);
    for (int round = 1; round <= 2; round++) {
        char *freed = shmem_malloc(48 * MIB);
        fill(freed + 8 * MIB, MIB, round);
        shmem_barrier_all();
        if (me == 0)
            shmem_putmem(target, shmem_ptr(freed + 8 * MIB, 1), MIB, last);
        shmem_barrier_all();
        CHECK(me != last || holds(target, MIB, round));
        shmem_free(freed);
        shmem_free(shmem_calloc(48, MIB)); /* for which what is free is given back at once */
    }
}

void a_forked_child_reads_its_data(void)
{
    static uint64_t global[32 * KIB];
    void *local = fill(malloc(sizeof global), sizeof global, me);
    shmem_putmem(global, local, sizeof global, last - me);
    shmem_barrier_all();
    pid_t child = fork();
    if (child == 0)
        _exit(!holds(global, sizeof global, last - me) || !holds(local, sizeof global, me));
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    shmem_barrier_all();
    exchange(global, sizeof global);
    free(local);
}

/* The target's child stops it, tells PE 0 so through the heap, and waits there for PE 0's put. */
void a_stopped_target_is_read_and_written(void)
{
    if (me == 0) {
        shmem_long_g(block, last); /* which connects, and fetches the key */
        shmem_long_p(&block[0], 1, last);
        while (shmem_long_g(&block[1], last) == 0)
            nap(10);
        shmem_long_p(&block[2], 1, last);
        shmem_quiet();
        return;
    }
    shmem_long_wait_until(block, SHMEM_CMP_EQ, 1);
    char path[64];
    pid_t target = getpid();
    snprintf(path, sizeof path, "/proc/%d/stat", target);
    /* A child gets a copy of the heap, but shares a second mapping of it. */
    size_t skew = (uintptr_t)block % (size_t)getpagesize();
    char *again = mremap((char *)block - skew, 0, skew + 3 * sizeof(long), MREMAP_MAYMOVE);
    CHECK(again != MAP_FAILED && posix_madvise(again, 1, MADV_DOFORK) == 0);
    volatile long *words = (long *)(again + skew);
    pid_t child = fork();
    if (child == 0) {
        char text[512] = "";
        for (kill(target, SIGSTOP); !strstr(text, ") T "); nap(10)) {
            int file = open(path, O_RDONLY);
            if (read(file, text, sizeof text - 1) < 0 || close(file) != 0)
                _exit(1);
        }
        nap(100); /* for its other threads */
        for (words[1] = 1; words[2] == 0;)
            nap(10);
        _exit(kill(target, SIGCONT));
    }
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

/* PE 0's packets go to nobody for `number` seconds. */
void an_outage_during_a_transfer_is_survived(void)
{
    char *target = shmem_malloc(MIB);
    exchange(target, MIB);
    char command[200];
    snprintf(command, sizeof command,
             "ip neigh replace 10.77.0.2 dev eth0 lladdr 02:00:00:00:09:09 nud permanent && "
             "{ (sleep %ld; ip neigh del 10.77.0.2 dev eth0) & }",
             (long)number);
    double start = shmemx_wtime();
    CHECK(me != 0 || system(command) == 0); /* NOLINT(cert-env33-c) */
    exchange(target, MIB);
    CHECK(me != 0 || shmemx_wtime() - start >= (double)number);
}

/* Makes root like any other user, whom ulimit -l binds. `number` is the hard limit, in MiB. */
void init_under_a_limit(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];
    rlim_t limit = (rlim_t)number * MIB;
    CHECK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){MIB, limit}) == 0);
    CHECK(syscall(SYS_capget, &header, sets) == 0);
    sets[0].effective &= ~(1U << CAP_IPC_LOCK);
    CHECK(syscall(SYS_capset, &header, sets) == 0);
    shmem_init();
    set_up();
    exchange(shmem_malloc(48 * MIB), 48 * MIB);
}
