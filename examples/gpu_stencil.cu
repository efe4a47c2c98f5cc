/*
 * Heat diffusion on GPUs, for CUDA or HIP:  gpu_stencil [SIDE]
 *
 * Each PE owns a square of the plate, below the previous PE's. In every step a cell becomes the
 * mean of its four neighbours, so a PE also needs its halos: the row above its square and the row
 * below. The plate starts at x*x + y*y, and then every cell grows by exactly one in each step.
 *
 * The problem is solved twice, and both times are printed.
 *   In place: the square is in the symmetric heap. The kernel reads a halo straight from a
 *             neighbour on the same node, and one from another node arrives by put.
 *   Staged:   the square is in the GPU's own memory, and halos are copied out, put, and copied in.
 */
#include <shmemx.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#ifdef __HIP__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#endif

enum {
    DEFAULT_SIDE = 1024,
    MAX_SIDE = 30000,
    STEPS = 100,
    THREADS = 256
};
enum {
    ABOVE,
    BELOW
};

struct square {
    long side;
    long first_y; /* of its top row, on the plate */
    long last_y;  /* of the plate */
};

/* All of it is one symmetric block. Even and odd steps take turns with the two of each. */
struct memory {
    double *cells[2];
    double *halos[2][2]; /* by turn, then ABOVE or BELOW */
};

static int neighbours[2]; /* -1 at the plate's edge */
static int wants_put[2];  /* this PE's kernel cannot reach that neighbour's heap */
static long wrong_cells;  /* summed on PE 0 */

static void check(GPU(Error_t) error)
{
    if (error != GPU(Success)) {
        fprintf(stderr, "gpu_stencil: PE %d: %s\n", shmem_my_pe(), GPU(GetErrorString)(error));
        shmem_global_exit(1);
    }
}

__host__ __device__ static double exact(square at, long cell, long step)
{
    const long x = cell % at.side, y = at.first_y + cell / at.side;
    return (double)(x * x + y * y + step);
}

__global__ static void diffuse(square at, const double *above, const double *below,
                               const double *old, double *next, long step)
{
    const long cell = (long)blockIdx.x * blockDim.x + threadIdx.x, side = at.side;
    const long x = cell % side, row = cell / side, y = at.first_y + row;
    if (row >= side)
        return;
    if (step == 0 || x == 0 || x == side - 1 || y == 0 || y == at.last_y) {
        next[cell] = exact(at, cell, step);
        return;
    }
    const double up = row == 0 ? above[x] : old[cell - side];
    const double down = row == side - 1 ? below[x] : old[cell + side];
    next[cell] = (up + down + old[cell - 1] + old[cell + 1]) / 4;
}

/* Puts and other PEs see what a kernel wrote once it has finished. */
static void run_kernel(square at, const double *const halos[2], const double *old, double *next,
                       long step)
{
    const unsigned blocks = (unsigned)((at.side * at.side + THREADS - 1) / THREADS);
    diffuse<<<blocks, THREADS>>>(at, halos[ABOVE], halos[BELOW], old, next, step);
    check(GPU(GetLastError)());
    check(GPU(DeviceSynchronize)());
}

static double *edge_row(square at, double *cells, int towards)
{
    return towards == ABOVE ? cells : cells + (at.side - 1) * at.side;
}

static double *on_gpu(const double *symmetric, int pe)
{
    return pe < 0 ? nullptr : static_cast<double *>(shmemx_device_ptr(symmetric, pe));
}

static double now()
{
    using namespace std::chrono;
    return duration<double>(steady_clock::now().time_since_epoch()).count();
}

/* Both solvers leave the result in heap.cells[STEPS % 2], and return the seconds for a step. Step 0
 * only fills the plate, and is not timed. */
static double solve_in_place(square at, const memory &heap)
{
    const int me = shmem_my_pe();
    const double *halos[2][2];
    double *cells[2];
    for (int turn = 0; turn < 2; turn++) {
        cells[turn] = on_gpu(heap.cells[turn], me);
        for (int way : {ABOVE, BELOW}) {
            halos[turn][way] = on_gpu(edge_row(at, heap.cells[turn], !way), neighbours[way]);
            if (!halos[turn][way]) {
                halos[turn][way] = on_gpu(heap.halos[turn][way], me);
                wants_put[way] = 1;
            }
        }
    }
    shmem_barrier_all();
    bool puts[2];
    for (int way : {ABOVE, BELOW})
        puts[way] = neighbours[way] >= 0 && shmem_int_g(&wants_put[!way], neighbours[way]);

    double start = 0;
    for (long step = 0; step <= STEPS; step++) {
        const int turn = step % 2;
        run_kernel(at, halos[!turn], cells[!turn], cells[turn], step);
        for (int way : {ABOVE, BELOW})
            if (puts[way])
                shmem_double_put(heap.halos[turn][!way], edge_row(at, heap.cells[turn], way),
                                 (size_t)at.side, neighbours[way]);
        shmem_barrier_all();
        if (step == 0)
            start = now();
    }
    return (now() - start) / STEPS;
}

static void copy(double *to, const double *from, long count)
{
    check(GPU(Memcpy)(to, from, (size_t)count * sizeof *to, GPU(MemcpyDefault)));
}

static double solve_staged(square at, const memory &heap)
{
    const long area = at.side * at.side;
    double *own;
    check(GPU(Malloc)(&own, (size_t)(2 * area + 2 * at.side) * sizeof *own));
    double *cells[2] = {own, own + area};
    double *halos[2] = {own + 2 * area, own + 2 * area + at.side};
    double *outgoing = heap.cells[0];

    double start = 0;
    for (long step = 0; step <= STEPS; step++) {
        const int turn = step % 2;
        run_kernel(at, halos, cells[!turn], cells[turn], step);
        for (int way : {ABOVE, BELOW}) {
            if (neighbours[way] >= 0) {
                copy(outgoing, edge_row(at, cells[turn], way), at.side);
                shmem_double_put(heap.halos[turn][!way], outgoing, (size_t)at.side,
                                 neighbours[way]);
            }
        }
        shmem_barrier_all();
        for (int way : {ABOVE, BELOW})
            if (neighbours[way] >= 0)
                copy(halos[way], heap.halos[turn][way], at.side);
        if (step == 0)
            start = now();
    }
    const double seconds = (now() - start) / STEPS;
    copy(heap.cells[STEPS % 2], cells[STEPS % 2], area);
    check(GPU(Free)(own));
    return seconds;
}

/* Clears the result, so that the next solver cannot pass with this one's. */
static void report(const char *method, square at, double *result, double seconds)
{
    long wrong = 0;
    for (long cell = 0; cell < at.side * at.side; cell++) {
        wrong += result[cell] != exact(at, cell, STEPS);
        result[cell] = 0;
    }
    shmem_long_atomic_add(&wrong_cells, wrong, 0);
    shmem_barrier_all();
    if (shmem_my_pe() == 0)
        printf("gpu_stencil: side %ld, %d PEs, %s: %.1f us a step, %s\n", at.side, shmem_n_pes(),
               method, seconds * 1e6, wrong_cells ? "WRONG" : "verified");
}

int main(int argc, char **argv)
{
    shmem_init();
    const int me = shmem_my_pe(), n = shmem_n_pes();
    char *rest = nullptr;
    const long side = argc > 1 ? strtol(argv[1], &rest, 10) : (long)DEFAULT_SIDE;
    if (argc > 2 || (rest && *rest) || side < 1 || side > MAX_SIDE) {
        if (me == 0)
            fprintf(stderr, "usage: gpu_stencil [SIDE], with SIDE from 1 to %d\n", MAX_SIDE);
        shmem_finalize();
        return 2;
    }
    const square at = {side, me * side, n * side - 1};
    neighbours[ABOVE] = me - 1;
    neighbours[BELOW] = me + 1 < n ? me + 1 : -1;

    /* The device comes first, because the block is registered with the current one. */
    int devices;
    check(GPU(GetDeviceCount)(&devices));
    check(GPU(SetDevice)(shmem_team_my_pe(SHMEM_TEAM_SHARED) % devices));
    const long area = side * side;
    double *block = static_cast<double *>(
        shmem_malloc_with_hints((size_t)(2 * area + 4 * side) * sizeof(double), SHMEMX_MALLOC_GPU));
    if (!block || !on_gpu(block, me)) {
        fprintf(stderr, "gpu_stencil: PE %d has no GPU block; SHMEM_DEBUG=1 says why\n", me);
        shmem_global_exit(1);
    }
    double *rows = block + 2 * area;
    const memory heap = {{block, block + area},
                         {{rows, rows + side}, {rows + 2 * side, rows + 3 * side}}};

    report("in place", at, heap.cells[STEPS % 2], solve_in_place(at, heap));
    report("staged", at, heap.cells[STEPS % 2], solve_staged(at, heap));
    shmem_free(block);
    shmem_finalize();
    return wrong_cells ? 1 : 0;
}
