/* Statics keep their values through start-up, and neighbours reach them by pointer. */
#include "probe.h"

long initialised[2] = {11, 12};
static long zeroed[2];
static long written_early[4096];
static long large[1 << 15] = {[(1 << 15) - 1] = 13}; /* -mcmodel=medium sets these two apart */
static long large_zeroed[1 << 15];
static const char *relocated = "text";

static void check_by_pointer(long *variable)
{
    long *theirs = shmem_ptr(variable, next_pe());
    CHECK(shmem_addr_accessible(variable, next_pe()));
    CHECK(shmem_ptr(variable, shmem_my_pe()) == variable && theirs && theirs != variable);
    if (theirs)
        *theirs = 500 + shmem_my_pe();
    shmem_barrier_all();
    CHECK_EQUAL(*variable, 500 + previous_pe());
}

int main(int argc, char **argv)
{
    static long in_function[2];
    bool mapped = argc > 1 && strcmp(argv[1], "mapped") == 0;
    written_early[3000] = 14;
    large_zeroed[20000] = 15;
    shmem_init();
    CHECK_EQUAL(shmem_long_g(&initialised[1], next_pe()), 12);
    CHECK_EQUAL(shmem_long_g(&large[(1 << 15) - 1], next_pe()), 13);
    CHECK_EQUAL(shmem_long_g(&written_early[3000], next_pe()), 14);
    CHECK_EQUAL(shmem_long_g(&large_zeroed[20000], next_pe()), 15);
    CHECK(shmem_addr_accessible(&relocated, next_pe()) && strcmp(relocated, "text") == 0);

    long *const variables[] = {initialised, zeroed, in_function, &large[(1 << 15) - 2],
                               &large_zeroed[(1 << 15) - 2]};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        check_ends(variables[i], 2 * sizeof(long));
        if (mapped)
            check_by_pointer(variables[i]);
    }
    CHECK(mapped || shmem_my_pe() != 0 || shmem_ptr(zeroed, shmem_n_pes() - 1) == NULL);
    long last = zeroed[1];
    shmem_finalize();
    CHECK(last >= 2100 && *(volatile long *)&zeroed[1] == last);
    return 0;
}
