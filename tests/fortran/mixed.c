/* The C half of mixed.f90, with the main program. */
#include "check.h"

#define LOCKS 8
#define ROUNDS 10

extern long locks[LOCKS]; /* a module's variables */
extern int counts[LOCKS];
extern int inbox_; /* COMMON /INBOX/ */

void count_in_fortran(int lock);
void send_from_fortran(int *block);

static void count_in_c(int lock)
{
    shmem_set_lock(&locks[lock]);
    shmem_int_p(&counts[lock], shmem_int_g(&counts[lock], 0) + 1, 0);
    shmem_clear_lock(&locks[lock]);
}

int main(void)
{
    shmem_init();
    int me = shmem_my_pe();
    int left = (me + shmem_n_pes() - 1) % shmem_n_pes();
    int *block = shmem_malloc(sizeof *block);
    send_from_fortran(block);
    shmem_barrier_all();
    CHECK_EQUAL(*block, left + 10);
    CHECK_EQUAL(shmem_int_g(&inbox_, me), left + 20);

    for (int i = 0; i < LOCKS * ROUNDS; i++)
        ((i + me) % 2 ? count_in_c : count_in_fortran)(i / ROUNDS);
    shmem_barrier_all();
    for (int lock = 0; lock < LOCKS; lock++) {
        CHECK_EQUAL(shmem_int_g(&counts[lock], 0), ROUNDS * shmem_n_pes());
        CHECK_EQUAL(locks[lock], 0);
    }
    shmem_finalize();
    if (me == 0)
        puts("verified");
}
