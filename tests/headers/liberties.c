/* Must compile without a warning in every dialect of C and C++ that the headers support. */
#include <shmem.h>

#if SHMEM_MAJOR_VERSION != 1 || SHMEM_MINOR_VERSION != 6 || _SHMEM_MAJOR_VERSION != 1
#error "the version macros must work in #if"
#endif

#define shmem_int64_p(dest, value, pe) shmem_long_p((long *)(dest), (long)(value), pe)

long syncs[SHMEM_BARRIER_SYNC_SIZE + SHMEM_BCAST_SYNC_SIZE + _SHMEM_REDUCE_SYNC_SIZE];
double work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
char vendor[SHMEM_MAX_NAME_LEN] = SHMEM_VENDOR_STRING;
shmem_team_t teams[] = {SHMEM_TEAM_WORLD, SHMEM_TEAM_SHARED, SHMEM_TEAM_INVALID};
shmem_ctx_t contexts[] = {SHMEM_CTX_DEFAULT, SHMEM_CTX_INVALID};

/* An inlined routine is still a function with an address. */
void (*scalar_put)(long *, long, int) = shmem_long_p;
int (*my_pe)(void) = shmem_my_pe;

long word;
int64_t fixed;
volatile long flag;
volatile int flags[2];

int comparisons_are_case_labels(int cmp)
{
    switch (cmp) {
    case SHMEM_CMP_EQ:
    case SHMEM_CMP_NE:
    case SHMEM_CMP_LT:
    case SHMEM_CMP_LE:
    case SHMEM_CMP_GT:
    case SHMEM_CMP_GE:
        return 1;
    default:
        return 0;
    }
}

long typed_calls(int I)
{
    I ? shmem_long_p(&word, 1, I) : shmem_long_get(&word, &word, 1, I);
    shmem_int64_p(&fixed, 2, I);
    shmem_long_wait(&flag, 0);
    shmem_wait(&flag, 0);
    shmem_wait_until(&flag, SHMEM_CMP_EQ, 1);
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
    shmem_int_wait_until_all(flags, 2, NULL, SHMEM_CMP_EQ, 1);
    shmem_sync(0, 0, 1, syncs);
    return shmem_int_test(&flags[1], SHMEM_CMP_EQ, 1) ? shmem_long_g(&word, I) : (shmem_quiet(), 0);
}

#if defined(__cplusplus) || __STDC_VERSION__ >= 201112L
double real;
const float constant = 1;
long long widest;

double generic_calls(shmem_ctx_t ctx, int pe)
{
    pe ? shmem_p(&real, 1, pe) : shmem_put(ctx, &real, &real, 1, pe);
    shmem_p(ctx, &word, 'x', pe);
    shmem_atomic_add(&word, 1U, pe);
    shmem_atomic_or(&widest, 1, pe);
    shmem_atomic_compare_swap(ctx, &word, 0, (short)1, pe);
    shmem_xor_reduce(SHMEM_TEAM_WORLD, &widest, &widest, 1);
    shmem_wait_until(&flags[0], SHMEM_CMP_NE, 0L);
    shmem_wait_until_any(flags, 2, NULL, SHMEM_CMP_NE, 0);
    shmem_put(syncs, syncs, 2, shmem_g(pe ? &word : syncs, pe) > 0);
    shmem_sync(SHMEM_TEAM_WORLD);
    return shmem_test(&flag, SHMEM_CMP_EQ, 1) ? shmem_g(&constant, pe)
                                              : shmem_atomic_fetch(ctx, &constant, pe);
}
#endif

#if defined(__cplusplus) || __STDC_VERSION__ >= 201112L
/* Other libraries' generics take these types, and programs rely on it. */
size_t generics_take_more_types(short *shorts, unsigned *counter)
{
    shmem_add(counter, 1U, 0);
    return shmem_wait_until_any(shorts, 2, NULL, SHMEM_CMP_EQ, 1);
}
#endif
