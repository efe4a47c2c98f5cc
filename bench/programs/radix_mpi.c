/* The same sort with MPI: it packs by digit, which is also by target, exchanges, and merges. */
#include <mpi.h>

#include "radix.h"

static long counts[DIGITS];
static long places[DIGITS];

struct exchange {
    MPI_Datatype element;
    long *all_counts;
    int *sizes[2]; /* sent, and received */
    int *starts[2];
    struct element *packed;
    struct element *arrived;
};

/* Stable. It uses up `counts`, which must be the elements'. */
static void sort_locally(const struct element *from, struct element *to, size_t count, int shift)
{
    for (long digit = 0, place = 0; digit < DIGITS; digit++) {
        long size = counts[digit];
        counts[digit] = place;
        place += size;
    }
    for (size_t i = 0; i < count; i++)
        to[counts[digit_of(from[i], shift)]++] = from[i];
}

static void pass(struct element *elements, size_t count, int shift, int pes, int me,
                 const struct exchange *with)
{
    count_digits(elements, count, shift, counts);
    MPI_Allgather(counts, DIGITS, MPI_LONG, with->all_counts, DIGITS, MPI_LONG, MPI_COMM_WORLD);
    find_places(with->all_counts, pes, me, places);
    memset(with->sizes[0], 0, (size_t)pes * sizeof(int));
    for (size_t digit = 0; digit < DIGITS; digit++)
        for (size_t at = (size_t)places[digit], end = at + (size_t)counts[digit], stop; at < end;
             at = stop) {
            stop = (at / count + 1) * count < end ? (at / count + 1) * count : end;
            with->sizes[0][at / count] += (int)(stop - at);
        }
    sort_locally(elements, with->packed, count, shift);
    MPI_Alltoall(with->sizes[0], 1, MPI_INT, with->sizes[1], 1, MPI_INT, MPI_COMM_WORLD);
    for (int way = 0; way < 2; way++)
        for (int pe = 0, start = 0; pe < pes; start += with->sizes[way][pe++])
            with->starts[way][pe] = start;
    MPI_Alltoallv(with->packed, with->sizes[0], with->starts[0], with->element, with->arrived,
                  with->sizes[1], with->starts[1], with->element, MPI_COMM_WORLD);
    count_digits(with->arrived, count, shift, counts);
    sort_locally(with->arrived, elements, count, shift);
}

int main(int argc, char **argv)
{
    size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 2000000;
    int me;
    int pes;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &pes);
    struct element *elements = need(calloc(3 * count, sizeof *elements));
    int *numbers = need(calloc(4 * (size_t)pes, sizeof *numbers));
    struct exchange exchange = {MPI_DATATYPE_NULL,        need(calloc((size_t)pes, sizeof counts)),
                                {numbers, numbers + pes}, {numbers + 2L * pes, numbers + 3L * pes},
                                elements + count,         elements + 2 * count};
    MPI_Type_contiguous(2, MPI_UINT64_T, &exchange.element);
    MPI_Type_commit(&exchange.element);
    double best = 1e9;
    for (int sort = 0; sort < SORTS; sort++) {
        fill(elements, count, me);
        MPI_Barrier(MPI_COMM_WORLD);
        double began = now();
        for (int shift = 0; shift < 64; shift += DIGIT_BITS)
            pass(elements, count, shift, pes, me, &exchange);
        MPI_Barrier(MPI_COMM_WORLD);
        best = now() - began < best ? now() - began : best;
    }
    uint64_t before = 0;
    MPI_Sendrecv(&elements[count - 1].key, 1, MPI_UINT64_T, me + 1 < pes ? me + 1 : MPI_PROC_NULL,
                 0, &before, 1, MPI_UINT64_T, me > 0 ? me - 1 : MPI_PROC_NULL, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    long faults = count_faults(elements, count, me, before);
    MPI_Allreduce(MPI_IN_PLACE, &faults, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (me == 0)
        printf("seconds %.6f\n", best);
    free(exchange.all_counts);
    free(numbers);
    free(elements);
    MPI_Finalize();
    return faults != 0;
}
