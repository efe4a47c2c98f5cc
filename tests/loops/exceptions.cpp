// Lambdas as bodies, and exceptions that are thrown, or are being handled, while iterations wait.
#include "check.h"

#include <shmemx.h>

static long word = 5;

static long get()
{
    return shmem_long_g(&word, (shmem_my_pe() + 1) % shmem_n_pes());
}

struct Guard {
    long &alive;
    explicit Guard(long &count) : alive(count)
    {
        alive++;
    }
    ~Guard()
    {
        alive -= get() / 5;
    }
};

static void throw_from_a_function(size_t i, void *)
{
    if (get() == 5 && i == 3)
        throw 3;
}

int main()
{
    shmem_init();
    long handled = 0, alive = 0;
    shmemx_forall(100, [&](size_t i) {
        try {
            try {
                throw i;
            } catch (size_t) {
                get();
                throw;
            }
        } catch (size_t thrown) {
            handled += thrown == i;
        }
    });
    CHECK_EQUAL(handled, 100);

    try {
        shmemx_forall(SIZE_MAX, [&](size_t i) {
            Guard guard(alive);
            if (get() == 5 && i >= 10)
                throw i;
        });
    } catch (size_t first) {
        handled += first >= 10;
    }
    try {
        shmemx_forall(10, throw_from_a_function, nullptr);
    } catch (int) {
        handled++;
    }
    CHECK_EQUAL(handled, 102);
    CHECK_EQUAL(alive, 0);
    shmem_finalize();
}
