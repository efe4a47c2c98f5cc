/* Each case has a race, unless its second argument is 1, which adds what it lacks. PE 0 mostly acts
 * on the last PE. A line that a report must cite is marked. */
#include "../mistakes/cases.h"

#include <shmemx.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#define REPAIR(call)                                                                               \
    do {                                                                                           \
        if (number == 1)                                                                           \
            (call);                                                                                \
    } while (0)

long flag, data[8], sum[8];
uint64_t signal_word;

static __attribute__((noinline)) void use(long value)
{
    static _Thread_local long sink;
    sink += value;
    __asm__ volatile("" : : "r"(&sink) : "memory");
}

static void raise_flag(void)
{
    shmem_long_atomic_set(&flag, 1, last);
}

static void await_flag(void)
{
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
}

void put_against_load(void)
{
    if (me == 0)
        shmem_long_p(&block[3], 1, last); /* races */
    REPAIR(shmem_barrier_all());
    if (odd)
        use(block[3]); /* races */
}

static void dawdle(int number_of_signal)
{
    (void)number_of_signal;
    sleep(1);
}

/* The others use a block while its owner has yet to return from allocating it. */
void others_are_first_to_a_new_block(void)
{
    if (odd) {
        CHECK(signal(SIGALRM, dawdle) != SIG_ERR);
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30000}, NULL) == 0);
    } else {
        nap(100);
    }
    long *fresh = shmem_malloc(512);
    if (me == 0)
        shmem_long_p(&fresh[1], 1, last); /* races */
    REPAIR(shmem_barrier_all());
    if (me == 1)
        use(shmem_long_g(&fresh[1], last)); /* races */
}

/* Whichever comes first in time. */
void load_long_before_put(void)
{
    if (odd)
        use(word); /* races */
    else
        nap(200);
    REPAIR(shmem_sync_all());
    if (me == 0)
        shmem_long_p(&word, 1, last); /* races */
}

void get_against_store(void)
{
    if (odd)
        data[1] = 5; /* races */
    REPAIR(shmem_barrier_all());
    if (me == 0)
        shmem_long_get(sum, data, 4, last); /* races */
}

void atomic_against_memset(void)
{
    if (odd)
        memset(data, 0, sizeof data); /* races */
    REPAIR(shmem_barrier_all());
    if (me == 0)
        shmem_long_atomic_inc(&data[7], last); /* races */
}

void puts_of_two_pes(void)
{
    if (!odd)
        shmem_char_put((char *)data + (number ? 3 * me : me), "abc", 3, last); /* races */
}

void strided_puts(void)
{
    if (!odd)
        shmem_long_iput(data + (number ? me : 2 * me), sum, 2, 1, 3, last); /* races */
}

void puts_without_a_fence(void)
{
    if (me != 0)
        return;
    shmem_long_p(&word, 1, last); /* races */
    REPAIR(shmem_fence());
    shmem_long_p(&word, 2, last); /* races */
}

void source_reused_on_the_stack(void)
{
    long source[2] = {1, 2};
    shmem_long_put_nbi(&data[2L * me], source, 2, last); /* races */
    shmem_fence();
    REPAIR(shmem_quiet());
    source[0] = 3; /* races */
    use((long)source);
    shmem_quiet();
}

void destination_used_early(void)
{
    long *dest = malloc(sizeof data);
    shmem_long_get_nbi(dest, data, 8, last); /* races */
    REPAIR(shmem_pe_quiet(&last, 1));
    use(dest[5]); /* races */
    shmem_quiet();
    free(dest);
}

void source_freed_early(void)
{
    long *source = calloc(1, sizeof *source);
    shmem_long_put_nbi(&data[me], source, 1, last); /* races */
    REPAIR(shmem_quiet());
    free(source); /* races */
}

void flag_without_a_fence(void)
{
    if (me == 0) {
        shmem_long_p(&word, 7, last); /* races */
        REPAIR(shmem_fence());
        shmem_long_p(&flag, 1, last);
    } else if (odd) {
        await_flag();
        use(word); /* races */
        flag = 0;
    }
}

void volatile_flag_without_a_fence(void)
{
    if (me == 0) {
        shmem_long_put(data, sum, 8, last); /* races */
        REPAIR(shmem_fence());
        shmem_long_p(&flag, 1, last);
    } else if (odd) {
        while (!*(volatile long *)&flag)
            usleep(100);
        use(data[2]); /* races */
    }
}

void fence_for_another_pe(void)
{
    if (me == 0) {
        shmem_long_p(&word, 7, 1); /* races */
        shmem_fence();
        REPAIR(shmem_quiet());
        raise_flag();
    } else if (odd) {
        await_flag();
        use(shmem_long_g(&word, 1)); /* races */
    }
}

void signal_covers_only_its_own_data(void)
{
    if (me == 0) {
        shmem_long_p(&word, 7, last); /* races */
        REPAIR(shmem_fence());
        shmem_long_put_signal(data, sum, 8, &signal_word, 1, SHMEM_SIGNAL_ADD, last);
    } else if (odd) {
        shmem_signal_wait_until(&signal_word, SHMEM_CMP_EQ, 1);
        use(data[7]);
        use(word); /* races */
    }
}

void wait_for_the_wrong_signal(void)
{
    static uint64_t signals[2];
    if (me == 0) {
        shmem_long_put_signal(data, sum, 8, &signals[0], 1, SHMEM_SIGNAL_SET, last); /* races */
        shmem_long_put_signal(block, sum, 8, &signals[1], 1, SHMEM_SIGNAL_SET, last);
    } else if (odd) {
        shmem_signal_wait_until(&signals[!number], SHMEM_CMP_EQ, 1);
        use(data[7]); /* races */
    }
}

/* A signal has one type, whatever its data's. */
void signals_of_two_kinds_of_data(void)
{
    static double reals[2];
    if (me == 0) {
        shmem_double_put_signal(reals, &(double){1}, 1, &signal_word, 1, SHMEM_SIGNAL_ADD, last);
        shmem_long_put_signal(data, sum, 8, &signal_word, 1, SHMEM_SIGNAL_ADD, last); /* races */
    } else if (odd) {
        REPAIR(shmem_signal_wait_until(&signal_word, SHMEM_CMP_EQ, 2));
        use(data[7]); /* races */
    }
}

void flag_stored_through_a_pointer(void)
{
    if (me == 0) {
        shmem_long_put(data, sum, 8, 1); /* races */
        REPAIR(shmem_fence());
        *(volatile long *)shmem_ptr(&flag, 1) = 1;
    } else if (me == 1) {
        await_flag();
        use(data[7]); /* races */
    }
}

void fence_before_a_nonblocking_get(void)
{
    if (me == 0) {
        shmem_long_p(&word, 7, last); /* races */
        (number ? shmem_quiet : shmem_fence)();
        shmem_long_get_nbi(data, &word, 1, last); /* races */
    }
}

void quiet_for_the_wrong_pe(void)
{
    if (me == 0) {
        shmem_long_get_nbi(data, sum, 8, last); /* races */
        shmem_pe_quiet(&(int){number ? last : 1}, 1);
        use(data[7]); /* races */
    }
}

void barrier_after_a_quiet_on_the_wrong_context(void)
{
    if (me == 0) {
        shmem_ctx_t ctx = context(0);
        shmem_ctx_long_p(ctx, &word, 7, last); /* races */
        shmem_ctx_quiet(number ? ctx : SHMEM_CTX_DEFAULT);
    }
    shmem_barrier_all();
    if (odd)
        use(word); /* races */
}

void quiet_on_the_wrong_context(void)
{
    if (me == 0) {
        shmem_ctx_t ctx = context(0);
        shmem_ctx_long_p(ctx, &word, 7, last); /* races */
        shmem_ctx_quiet(number ? ctx : SHMEM_CTX_DEFAULT);
        raise_flag();
    } else if (odd) {
        await_flag();
        use(word); /* races */
    }
}

void sync_in_place_of_a_barrier(void)
{
    if (me == 0)
        shmem_long_p(&word, 7, last); /* races */
    (number ? shmem_barrier_all : shmem_sync_all)();
    if (odd)
        use(word); /* races */
}

void sync_of_the_wrong_team(void)
{
    shmem_team_t team = split(number ? last + 1 : last);
    if (me == 0)
        shmem_long_p(&word, 7, last); /* races */
    shmem_quiet();
    if (team != SHMEM_TEAM_INVALID)
        shmem_team_sync(team);
    if (odd)
        use(word); /* races */
}

void broadcast_in_place_of_a_sync(void)
{
    if (me == 0)
        shmem_long_p(&word, 7, last); /* races */
    shmem_quiet();
    shmem_long_broadcast(SHMEM_TEAM_WORLD, sum, data, 1, number ? 0 : 1);
    if (odd)
        use(word); /* races */
}

void put_into_the_source_of_a_collective(void)
{
    if (me == 0)
        shmem_long_p(&data[1], 7, last); /* races */
    REPAIR(shmem_barrier_all());
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, sum, data, 8); /* races */
}

void result_used_before_its_request(void)
{
    shmemx_req_h request;
    shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, sum, data, 8, &request); /* races */
    REPAIR(shmemx_req_wait(&request));
    use(sum[4]); /* races */
    shmemx_req_wait(&request);
}

void atomics_of_two_types(void)
{
    if (me == 0 || number)
        shmem_long_atomic_add(&word, 1, last); /* races */
    else if (me == 1)
        shmem_double_atomic_set((double *)&word, 1, last); /* races */
}

void atomics_of_two_sizes(void)
{
    if (me == 0 || number)
        shmem_long_atomic_fetch_inc(&word, last); /* races */
    else if (me == 1)
        shmem_int_atomic_inc((int *)&word + 1, last); /* races */
}

void atomic_against_put(void)
{
    if (me == 0 || number)
        shmem_long_atomic_swap(&word, 1, last); /* races */
    else if (me == 1)
        shmem_long_p(&word, 2, last); /* races */
}

void update_outside_its_lock(void)
{
    for (int i = 0; i < 5; i++) {
        if (me != 1 || number)
            shmem_set_lock(&lock);
        shmem_long_p(&word, shmem_long_g(&word, last) + 1, last); /* races */
        if (me != 1 || number)
            shmem_clear_lock(&lock);
    }
}

void lock_of_atomics_without_a_quiet(void)
{
    for (int i = 0; i < 5; i++) {
        while (shmem_long_atomic_compare_swap(&flag, 0, 1, 0) != 0)
            usleep(50);
        shmem_long_p(&word, shmem_long_g(&word, last) + 1, last); /* races */
        REPAIR(shmem_quiet());
        shmem_long_atomic_set(&flag, 0, 0);
    }
}

void store_through_a_pointer(void)
{
    if (me == 0)
        *(long *)shmem_ptr(&block[1], 1) = 4; /* races */
    REPAIR(shmem_sync_all());
    if (me == 1)
        use(block[1]); /* races */
}

static void read_word(const void *message, size_t bytes, int source, void *arg)
{
    (void)message, (void)bytes, (void)source, (void)arg;
    use(word); /* races */
}

void message_without_a_quiet(void)
{
    shmemx_am_t am;
    CHECK(shmemx_am_create(SHMEM_TEAM_WORLD, read_word, NULL, &am) == 0);
    if (me == 0) {
        shmem_long_p(&word, 7, last); /* races */
        REPAIR(shmem_quiet());
        shmemx_am_send(am, NULL, 0, last);
    }
    shmemx_am_destroy(am);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *fetch(void *dest)
{
    REPAIR(pthread_mutex_lock(&mutex));
    shmem_long_get(dest, data, 2, last); /* races */
    REPAIR(pthread_mutex_unlock(&mutex));
    return NULL;
}

void threads_share_a_buffer(void)
{
    long *dest = calloc(2, sizeof *dest);
    CHECK(dest);
    pthread_t thread = start_thread(fetch, dest);
    pthread_mutex_lock(&mutex);
    use(dest[0]); /* races */
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
    use(dest[0]);
    free(dest);
}

static void *put_and_complete(void *unused)
{
    shmem_long_p(&word, 7, last); /* races */
    shmem_quiet();
    return unused;
}

void barrier_without_the_thread(void)
{
    pthread_t thread = me == 0 ? start_thread(put_and_complete, NULL) : 0;
    nap(50);
    if (me == 0)
        REPAIR(pthread_join(thread, NULL));
    shmem_barrier_all();
    if (odd)
        use(word); /* races */
    if (me == 0 && !number)
        pthread_join(thread, NULL);
}

#ifdef _OPENMP
void openmp_without_a_barrier(void)
{
    long dest[2] = {0};
#pragma omp parallel num_threads(3)
    {
#pragma omp master
        shmem_long_get(dest, data, 2, last); /* races */
        if (number) {
#pragma omp barrier
        }
        use(dest[1]); /* races */
    }
}

void openmp_tasks(void)
{
    long dest[2] = {0};
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp task shared(dest)
        shmem_long_get(dest, data, 2, last); /* races */
        nap(100);                            /* so that the other thread takes it */
        if (number) {
#pragma omp taskwait
        }
        use(dest[1]); /* races */
    }
}

static void put_and_complete_at(int index)
{
    shmem_long_p(&data[index], 7, last); /* races */
    shmem_quiet();
}

void openmp_sections(void)
{
#pragma omp parallel sections num_threads(2)
    {
#pragma omp section
#pragma omp critical
        put_and_complete_at(me);
#pragma omp section
        if (number) {
#pragma omp critical
            put_and_complete_at(me);
        } else {
            put_and_complete_at(me);
        }
    }
}

/* No race, whatever the argument. */
void openmp_of_every_kind(void)
{
    long values[64], total = 0, chained = 0;
#pragma omp parallel for schedule(dynamic) num_threads(3) reduction(+ : total)
    for (int i = 0; i < 64; i++) {
        shmem_long_get(&values[i], &data[i % 8], 1, last);
        total += values[i] + 1;
    }
#pragma omp parallel num_threads(3)
    {
#pragma omp for ordered schedule(dynamic)
        for (int i = 0; i < 8; i++) {
#pragma omp ordered
            shmem_long_get(&chained, &data[i], 1, last);
        }
#pragma omp single
        {
#pragma omp taskloop shared(values) grainsize(5)
            for (int i = 0; i < 64; i++)
                shmem_long_get(&values[63 - i], &data[1], 1, last);
#pragma omp taskloop shared(values) grainsize(5)
            for (size_t i = 0; i < 64 + (size_t)data[0]; i++) /* for which gcc has another call */
                shmem_long_get(&values[i], &data[1], 1, last);
            for (int i = 0; i < 4; i++) {
#pragma omp task depend(inout : chained) shared(chained, values) firstprivate(i)
                shmem_long_get(&chained, &data[i + values[i]], 1, last);
            }
        }
        use(chained + values[7]);
    }
    CHECK_EQUAL(total, 64);
}
#endif

void puts_in_a_loop(void)
{
    for (long i = 0; i <= last && me == 0; i++) {
        long source[8] = {number == 1 ? 0 : i};
        shmem_long_put(data, source, 8, last); /* races */
    }
}

void load_of_a_changing_word(void)
{
    if (me == 0)
        shmem_long_atomic_set(&flag, 1, last); /* races */
    if (odd) {
        REPAIR(shmem_long_wait_until(&flag, SHMEM_CMP_GE, 0)); /* which makes it a flag */
        use(flag);                                             /* races */
    }
}

void barrier_for_another_context(void)
{
    if (me == 0)
        shmem_ctx_long_p(context(0), &word, 7, last);
    shmem_barrier_all();
    if (odd)
        use(word);
}

void init_races_and_leaves_main(void)
{
    shmem_init();
    shmem_long_p(&word, 1, 0); /* races */
    exit(0);
}

/* No race. */
void memory_stays_flat(void)
{
    long before = 0;
    for (int round = 0; round < 6000; round++) {
        shmem_ctx_t ctx = context(0);
        shmem_ctx_long_atomic_add(ctx, &data[round % 8], 1, round % (last + 1));
        shmem_ctx_destroy(ctx);
        shmem_long_p(&block[me], round, last);
        shmem_barrier_all();
        struct rusage usage;
        CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
        before = round == 2000 ? usage.ru_maxrss : before;
        CHECK(round <= 2000 || usage.ru_maxrss < before + 512);
    }
}
