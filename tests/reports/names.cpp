/* A race in C++, on a variable in a namespace, in a function that gcc -O3 specialises. */
#include "case.h"

namespace solver
{
long halo[8];

APART static void send_edge(long *dest, size_t count, int pe)
{
    const long edge[8] = {1};
    shmem_long_put(dest, edge, count, pe); /* @put */
    shmem_quiet();
}
} // namespace solver

int main()
{
    if (start() == 0)
        solver::send_edge(solver::halo, 8, 1);
    else
        NEED(solver::halo[0] <= 1); /* @load */
    return finish();
}
