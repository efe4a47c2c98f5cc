/* Searches a random graph breadth first, three times: with atomics, where claiming a vertex and
 * queueing it are a round trip each; with the same in shmemx_forall, where edges overlap; and with
 * active messages, where the vertex's owner does both.
 *
 *     bfs [VERTICES]
 */
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_VERTICES 100000L
#define MAX_VERTICES 100000000L
#define DEGREE 8
#define UNSEEN (-1L)

/* Vertex v lives on PE v % pes, at index v / pes. */
static int me, pes;
static long vertices;
static long *levels;
static long *queue; /* this PE's vertices, in the order of their discovery */
static long queued;
static long found_anywhere, wrong;
static shmemx_am_t visits;

static long neighbour(long vertex, int edge)
{
    uint64_t x = (uint64_t)(vertex * DEGREE + edge + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 31) * 0xbf58476d1ce4e5b9;
    return (long)((x >> 16) % (uint64_t)vertices);
}

static void visit_with_atomics(long vertex, long level)
{
    const int owner = (int)(vertex % pes);
    if (shmem_long_atomic_compare_swap(&levels[vertex / pes], UNSEEN, level, owner) == UNSEEN)
        shmem_long_p(&queue[shmem_long_atomic_fetch_inc(&queued, owner)], vertex, owner);
}

struct visit {
    long vertex;
    long level;
};

static void take_visit(const void *message, size_t bytes, int source, void *arg)
{
    (void)bytes, (void)source, (void)arg;
    const struct visit *visit = message;
    if (levels[visit->vertex / pes] == UNSEEN) {
        levels[visit->vertex / pes] = visit->level;
        queue[queued++] = visit->vertex;
    }
}

static void visit_with_messages(long vertex, long level)
{
    const struct visit visit = {vertex, level};
    shmemx_am_send(visits, &visit, sizeof visit, (int)(vertex % pes));
}

static void end_level_of_messages(void)
{
    shmemx_am_drain(SHMEM_TEAM_WORLD);
}

/* This PE's part of a level. */
struct frontier {
    const long *vertices;
    long level;
    void (*visit)(long vertex, long level);
};

static void follow_edge(size_t i, void *arg)
{
    const struct frontier *frontier = arg;
    frontier->visit(neighbour(frontier->vertices[i / DEGREE], (int)(i % DEGREE)), frontier->level);
}

static void plain_loop(size_t count, shmemx_body_t body, void *arg)
{
    for (size_t i = 0; i < count; i++)
        body(i, arg);
}

/* From vertex 0. Returns the seconds that it took. */
static double search(void (*loop)(size_t count, shmemx_body_t body, void *arg),
                     void (*visit)(long vertex, long level), void (*end_level)(void))
{
    for (long vertex = me; vertex < vertices; vertex += pes)
        levels[vertex / pes] = UNSEEN;
    queued = 0;
    shmem_barrier_all();
    const double began = shmemx_wtime();
    if (me == 0)
        visit(0, 0);
    for (long level = 1, first = 0;; level++) {
        end_level();
        const long end = queued;
        found_anywhere = end - first;
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &found_anywhere, &found_anywhere, 1);
        if (found_anywhere == 0)
            return shmemx_wtime() - began;
        loop((size_t)(end - first) * DEGREE, follow_edge,
             &(struct frontier){queue + first, level, visit});
        first = end;
    }
}

/* Searches the whole graph without communication. */
static long *search_alone(void)
{
    long *expected = malloc(2 * (size_t)vertices * sizeof *expected);
    if (!expected)
        shmem_global_exit(1);
    long *order = expected + vertices;
    for (long vertex = 0; vertex < vertices; vertex++)
        expected[vertex] = UNSEEN;
    expected[0] = order[0] = 0;
    for (long first = 0, end = 1; first < end; first++) {
        for (int edge = 0; edge < DEGREE; edge++) {
            const long next = neighbour(order[first], edge);
            if (expected[next] == UNSEEN) {
                expected[next] = expected[order[first]] + 1;
                order[end++] = next;
            }
        }
    }
    return expected;
}

static void compare_with(const long *expected)
{
    for (long vertex = me; vertex < vertices; vertex += pes)
        wrong += levels[vertex / pes] != expected[vertex];
}

int main(int argc, char **argv)
{
    shmem_init();
    me = shmem_my_pe();
    pes = shmem_n_pes();
    char *rest = "";
    vertices = argc > 1 ? strtol(argv[1], &rest, 10) : DEFAULT_VERTICES;
    if (argc > 2 || *rest || vertices < 1 || vertices > MAX_VERTICES) {
        if (me == 0)
            fprintf(stderr, "usage: bfs [VERTICES], from 1 to %ld\n", MAX_VERTICES);
        shmem_finalize();
        return 2;
    }
    const size_t each = (size_t)(vertices / pes + 1);
    levels = shmem_malloc(2 * each * sizeof *levels);
    if (!levels || shmemx_am_create(SHMEM_TEAM_WORLD, take_visit, NULL, &visits) != 0)
        shmem_global_exit(1);
    queue = levels + each;

    long *expected = search_alone();
    const double plain = search(plain_loop, visit_with_atomics, shmem_barrier_all);
    compare_with(expected);
    const double forall = search(shmemx_forall, visit_with_atomics, shmem_barrier_all);
    compare_with(expected);
    const double messages = search(plain_loop, visit_with_messages, end_level_of_messages);
    compare_with(expected);
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &wrong, &wrong, 1);
    if (me == 0)
        printf("bfs: %ld vertices, %.3f s with atomics, %.3f s with forall, %.3f s with messages, "
               "%d PEs: %s\n",
               vertices, plain, forall, messages, pes, wrong ? "WRONG" : "verified");
    free(expected);
    shmemx_am_destroy(visits);
    shmem_free(levels);
    shmem_finalize();
    return wrong != 0;
}
