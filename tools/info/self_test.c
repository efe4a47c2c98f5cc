#include "tools/info/self_test.h"

#include <inttypes.h>
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/log.h"
#include "base/size.h"
#include "runtime/comm/facts.h"
#include "runtime/comm/network.h"
#include "runtime/job/network.h"

#define MOST_WORDS (4 * ISO_MIB / sizeof(uint64_t))
#define TIME_PER_FIGURE 0.2 /* seconds */

/* A word, a record, and either side of the sizes at which transfers change their way. */
static const size_t lengths[] = {1, 33, 2047, 2049, 32771, MOST_WORDS};

enum check {
    SIGNAL,
    FENCE,
    QUIET,
    GET,
    ATOMICS,
    CHECKS
};

static const char *const check_names[CHECKS] = {
    "A signal follows its data", "A flag after a fence follows its data",
    "A put is complete after a quiet", "A get brings every byte", "Each atomic counts once"};

static struct shared {
    uint64_t data[MOST_WORDS];
    uint64_t flag;
    uint64_t counter;
    long failures[CHECKS];
} * shared;

static uint64_t *private_words;
static uint64_t step; /* the same on all PEs */

static uint64_t word_of(int pe, size_t index)
{
    return iso_mix(step << 32 | (unsigned)pe) + index;
}

static void judge(enum check check, bool is_right, int other, size_t length)
{
    char host[256] = "";
    if (!is_right && shared->failures[check]++ == 0)
        fprintf(stderr, "isoheap-info: PE %d on %s, with PE %d and %s: failed: %s\n", shmem_my_pe(),
                gethostname(host, sizeof host - 1) == 0 ? host : "its host", other,
                iso_size_format(length * sizeof(uint64_t)).chars, check_names[check]);
}

/* From the end, which is the last to arrive. */
static bool holds(const uint64_t *words, size_t length, int pe)
{
    while (length > 0 && words[length - 1] == word_of(pe, length - 1))
        length--;
    return length == 0;
}

static void put_in_order(enum check check, int to, size_t length)
{
    for (size_t i = 0; i < length; i++)
        private_words[i] = word_of(shmem_my_pe(), i);
    if (check == SIGNAL)
        shmem_uint64_put_signal(shared->data, private_words, length, &shared->flag, step,
                                SHMEM_SIGNAL_SET, to);
    else
        shmem_uint64_put_nbi(shared->data, private_words, length, to);
    if (check == FENCE) {
        shmem_fence();
        shmem_uint64_atomic_set(&shared->flag, step, to);
    }
    if (check == QUIET)
        shmem_quiet();
}

/* Of what this PE has put there. */
static void check_get(int pe, size_t length)
{
    shmem_uint64_get(memset(private_words, 0, length * sizeof(uint64_t)), shared->data, length, pe);
    judge(GET, holds(private_words, length, shmem_my_pe()), pe, length);
}

static void check_atomics(int pe)
{
    uint64_t before = shmem_uint64_atomic_fetch(&shared->counter, pe);
    for (int i = 0; i < 10000; i++)
        shmem_uint64_atomic_inc(&shared->counter, pe);
    shmem_fence();
    judge(ATOMICS, shmem_uint64_atomic_fetch_inc(&shared->counter, pe) == before + 10000, pe, 1);
}

/* Collective. PEs that take no part have -1 for their partners. */
static void exchange(int to, int from)
{
    for (size_t i = 0; i < ISO_COUNT(lengths); i++) {
        for (enum check check = SIGNAL; check <= QUIET; check++) {
            step++;
            if (to >= 0)
                put_in_order(check, to, lengths[i]);
            if (check == QUIET)
                shmem_sync_all();
            else if (from >= 0)
                shmem_uint64_wait_until(&shared->flag, SHMEM_CMP_EQ, step);
            judge(check, from < 0 || holds(shared->data, lengths[i], from), from, lengths[i]);
            shmem_barrier_all();
        }
        if (to >= 0)
            check_get(to, lengths[i]);
        shmem_barrier_all();
    }
    if (to >= 0)
        check_atomics(to);
    shmem_barrier_all();
}

/* The seconds that one takes. */
static double time_transfer(bool is_put, size_t length, int pe)
{
    double start = 0;
    long count = -1; /* the first connects and registers */
    do {
        if (is_put) {
            shmem_uint64_put(shared->data, shared->data, length, pe);
            shmem_quiet();
        } else {
            shmem_uint64_get(shared->data, shared->data, length, pe);
        }
        start = ++count == 0 ? shmemx_wtime() : start;
    } while (count == 0 || shmemx_wtime() - start < TIME_PER_FIGURE);
    return (shmemx_wtime() - start) / (double)count;
}

static void print_speed(const char *where, int pe)
{
    printf("From PE 0 to PE %d, %s:\n", pe, where);
    for (int is_put = 0; is_put <= 1; is_put++) {
        double latency = time_transfer(is_put, 1, pe);
        double bandwidth = sizeof shared->data / time_transfer(is_put, MOST_WORDS, pe);
        printf("  %-15s%9.3f us for 8 bytes, and %.0f MB/s for 4 MiB\n",
               is_put ? "put and quiet:" : "get:", latency * 1e6, bandwidth / 1e6);
    }
}

static void print_speeds(void)
{
    int near = 0;
    int far = 0;
    for (int pe = shmem_n_pes() - 1; pe > 0; pe--)
        *(iso_facts->pes[pe].host == 0 ? &near : &far) = pe;
    if (near)
        print_speed("on its host", near);
    if (far)
        print_speed("on another host", far);
}

static void print_link_use(void)
{
    if (!iso_facts->networked)
        return;
    uint64_t pieces = iso_comm_counters().of[ISO_COUNT_TRANSFERS];
    printf("Devices of PE 0: %s\nIts transfers by RMA: %" PRIu64 "%s\n", iso_network_resources(),
           pieces,
           pieces ? "" : "; if the link should have RMA, SHMEM_DEBUG=1 says why it is not used");
}

/* Returns how many there are. */
static int exchange_between_all_hosts(void)
{
    int hosts = 0;
    int own = -1;
    int *leaders = calloc((size_t)shmem_n_pes(), sizeof *leaders);
    if (!leaders)
        iso_fatal("the self-test has no memory for a list of the hosts");
    for (int pe = 0; pe < shmem_n_pes(); pe++) {
        if (iso_facts->pes[pe].host != pe)
            continue;
        own = pe == shmem_my_pe() ? hosts : own;
        leaders[hosts++] = pe;
    }
    for (int shift = 1; shift < hosts; shift++)
        exchange(own < 0 ? -1 : leaders[(own + shift) % hosts],
                 own < 0 ? -1 : leaders[(own + hosts - shift) % hosts]);
    free(leaders);
    return hosts;
}

int iso_self_test(void)
{
    shmem_init();
    shared = shmem_calloc(1, sizeof *shared);
    private_words = malloc(sizeof shared->data);
    if (!shared || !private_words)
        iso_fatal("the self-test has no memory for its 8 MiB");
    bool speaks = shmem_my_pe() == 0;
    if (speaks) {
        printf("%s: %d PEs\nLink: %s\n", SHMEM_VENDOR_STRING, shmem_n_pes(),
               iso_facts->networked ? iso_network_describe() : "none is needed");
        fflush(stdout);
    }
    for (int shift = 1; shift == 1 || shift < shmem_n_pes(); shift *= 2)
        exchange((shmem_my_pe() + shift) % shmem_n_pes(),
                 (shmem_my_pe() + shmem_n_pes() - shift) % shmem_n_pes());
    int hosts = exchange_between_all_hosts();
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, shared->failures, shared->failures, CHECKS);
    long failures = 0;
    if (speaks)
        printf("Checks, from every PE, and between all of %d host%s:\n", hosts,
               hosts > 1 ? "s" : "");
    for (enum check check = 0; check < CHECKS; check++) {
        failures += shared->failures[check];
        if (speaks)
            printf("  %-40s%s\n", check_names[check], shared->failures[check] ? "FAILED" : "ok");
    }
    if (speaks) {
        print_link_use();
        print_speeds();
        printf("The self-test has %s\n", failures ? "FAILED" : "passed");
    }
    bool is_written = fflush(stdout) == 0;
    free(private_words);
    shmem_finalize();
    return failures > 0 || !is_written;
}
