/*
 * Heat diffusion on a square plate, with a halo exchange:  stencil [SIDE]
 *
 * Each PE owns a band of rows. In every step a cell becomes the mean of its four neighbours, so a
 * PE needs a copy, the halo, of the row just above its band and of the row just below. Neighbours
 * put those rows and then raise a flag. No step needs a barrier.
 *
 * The plate starts at x*x + y*y. The mean of four neighbours of that surface is the surface plus
 * one, so the right value of every cell in every step is known exactly.
 */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_SIDE = 512,
    MAX_SIDE = 100000,
    STEPS = 200,
};

/* Rows 1 to `rows` are this PE's, and rows 0 and `rows` + 1 are halos or the plate's edges. */
struct band {
    long rows;
    long first_y; /* the place of row 1 on the plate */
    long width;   /* with a cell for the edge at both ends */
    int above;    /* the neighbouring PE, or -1 at the plate's edge */
    int below;
};

/* The last step for which each halo has arrived. */
static long step_from_above, step_from_below;
static long wrong_cells; /* summed on PE 0 */

static long rows_per_pe(long side)
{
    return (side + shmem_n_pes() - 1) / shmem_n_pes();
}

/* Bands are full from the top, so the last one may be short, and the PEs after it have none. */
static struct band my_band(long side)
{
    const int me = shmem_my_pe();
    const long full = rows_per_pe(side), before = me * full, left = side - before;

    if (left <= 0)
        return (struct band){.width = side + 2, .above = -1, .below = -1};
    return (struct band){.rows = left < full ? left : full,
                         .first_y = before + 1,
                         .width = side + 2,
                         .above = me - 1,
                         .below = left > full ? me + 1 : -1};
}

static double exact(struct band band, long row, long x, long step)
{
    const long y = band.first_y + row - 1;
    return (double)(x * x + y * y + step);
}

static void set_row(struct band band, double *grid, long row, long step)
{
    for (long x = 0; x < band.width; x++)
        grid[row * band.width + x] = exact(band, row, x, step);
}

static void set_edges(struct band band, double *grid, long step)
{
    for (long row = 1; row <= band.rows; row++) {
        grid[row * band.width] = exact(band, row, 0, step);
        grid[row * band.width + band.width - 1] = exact(band, row, band.width - 1, step);
    }
    if (band.above < 0)
        set_row(band, grid, 0, step);
    if (band.below < 0)
        set_row(band, grid, band.rows + 1, step);
}

static void diffuse(struct band band, const double *old, double *next)
{
    for (long row = 1; row <= band.rows; row++) {
        for (long i = row * band.width + 1; i < (row + 1) * band.width - 1; i++)
            next[i] = (old[i - 1] + old[i + 1] + old[i - band.width] + old[i + band.width]) / 4;
    }
}

static void send_row(double *halo, const double *row, long width, long *flag, long step, int pe)
{
    shmem_double_put(halo, row, (size_t)width, pe);
    shmem_fence(); /* the flag must not overtake the row */
    shmem_long_atomic_set(flag, step, pe);
}

/*
 * A neighbour is never more than one step ahead, because it waits for our row. It then writes into
 * the other of the two grids, so it cannot overwrite a halo that is still being read.
 */
static void exchange_halos(struct band band, double *grid, long step)
{
    const long width = band.width, full = rows_per_pe(width - 2);

    if (band.above >= 0)
        send_row(&grid[(full + 1) * width], &grid[width], width, &step_from_below, step,
                 band.above);
    if (band.below >= 0)
        send_row(grid, &grid[band.rows * width], width, &step_from_above, step, band.below);
    if (band.above >= 0)
        shmem_long_wait_until(&step_from_above, SHMEM_CMP_GE, step);
    if (band.below >= 0)
        shmem_long_wait_until(&step_from_below, SHMEM_CMP_GE, step);
}

static long count_wrong_cells(struct band band, const double *grid)
{
    long wrong = 0;
    for (long row = 1; row <= band.rows; row++) {
        for (long x = 0; x < band.width; x++)
            wrong += grid[row * band.width + x] != exact(band, row, x, STEPS);
    }
    return wrong;
}

/* Returns 0 unless the arguments are nothing, or one number in range. */
static long parse_size(int argc, char **argv)
{
    if (argc == 1)
        return DEFAULT_SIDE;
    char *rest;
    const long size = strtol(argv[1], &rest, 10);
    return argc == 2 && *rest == '\0' && size >= 1 && size <= MAX_SIDE ? size : 0;
}

int main(int argc, char **argv)
{
    shmem_init();
    const int me = shmem_my_pe();
    const long side = parse_size(argc, argv);
    if (side == 0) {
        if (me == 0)
            fprintf(stderr, "usage: stencil [SIDE], with SIDE from 1 to %d\n", MAX_SIDE);
        shmem_finalize();
        return 2;
    }

    /* Every PE must ask for the same size, however short its own band. */
    const struct band band = my_band(side);
    const size_t cells = (size_t)((rows_per_pe(side) + 2) * band.width);
    double *grids = shmem_malloc(2 * cells * sizeof(double));
    if (!grids) {
        if (me == 0)
            fprintf(stderr, "stencil: a side of %ld does not fit in the symmetric heap\n", side);
        shmem_finalize();
        return 1;
    }

    double *old = grids, *next = grids + cells;
    for (long row = 0; row <= band.rows + 1; row++)
        set_row(band, old, row, 0);
    shmem_barrier_all();

    for (long step = 1; step <= STEPS; step++) {
        diffuse(band, old, next);
        set_edges(band, next, step);
        exchange_halos(band, next, step);
        double *spare = old;
        old = next;
        next = spare;
    }

    shmem_long_atomic_add(&wrong_cells, count_wrong_cells(band, old), 0);
    shmem_barrier_all();
    if (me == 0) {
        printf("stencil: %ld x %ld cells, %d steps, %d PEs: %s\n", side, side, STEPS, shmem_n_pes(),
               wrong_cells ? "WRONG" : "verified");
    }
    shmem_free(grids);
    shmem_finalize();
    return wrong_cells ? 1 : 0;
}
