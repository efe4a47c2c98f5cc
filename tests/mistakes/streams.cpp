/* streams FOLDER: the last PE calls shmem_global_exit(0) while PE 0 keeps writing numbered lines to
 * a static stream, and the others wait with one line in theirs. */
#include <shmem.h>

#include <fstream>
#include <iostream>
#include <string>
#include <unistd.h>

static std::ofstream results;

int main(int, char **argv)
{
    shmem_init();
    int me = shmem_my_pe();
    std::ios::sync_with_stdio(false);
    std::cout << "output of PE " << me << "\n";
    results.open(argv[1] + ("/" + std::to_string(me)));
    results << "0\n";
    shmem_barrier_all();
    if (me == shmem_n_pes() - 1)
        shmem_global_exit(0);
    for (long line = 1; me == 0; line++) {
        results << std::to_string(line) + "\n";
        for (volatile int work = 0; work < 100; work = work + 1) {
        }
    }
    shmem_finalize();
}
