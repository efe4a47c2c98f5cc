/* Joins the generated routines, each of which makes one call to the API, to the checks, which know
 * an element only by its kind and size. Both C and C++ include this. */
#ifndef TESTS_CALLS_H
#define TESTS_CALLS_H

#include <shmem.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum kind {
    RAW,
    SIGNED,
    UNSIGNED,
    REAL,
    COMPLEX
};

#define INTEGER_KIND(type) ((type)(-1) < (type)1 ? SIGNED : UNSIGNED)

struct element {
    enum kind kind;
    size_t size;
};

enum operation {
    OP_NONE,
    OP_FETCH,
    OP_SET,
    OP_COMPARE_SWAP,
    OP_INC,
    OP_ADD,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_MAX,
    OP_MIN,
    OP_SUM,
    OP_PROD,
    OP_INSCAN,
    OP_EXSCAN,
    OP_COLLECT,
    OP_FCOLLECT,
    OP_ALL,
    OP_ANY,
    OP_SOME
};

/* Which members of struct call a routine uses, where its family varies. */
enum trait {
    HAS_CTX = 1 << 0,
    HAS_TEAM = 1 << 1,
    HAS_COUNT = 1 << 2,
    HAS_DST = 1 << 3,
    HAS_BLOCK = 1 << 4,
    HAS_SIGNAL = 1 << 5,
    HAS_FETCH = 1 << 6,
    HAS_CMP = 1 << 7,
    HAS_ANSWER = 1 << 8,
    HAS_VECTOR = 1 << 9,
    IS_NBI = 1 << 10
};

/* Every argument that any routine takes. Values of the element's type are passed by address. */
struct call {
    shmem_ctx_t ctx;
    shmem_team_t team;
    void *dest, *source, *work, *fetch, *value, *cond;
    size_t count, block, dst, sst;
    int pe, root, start, log_stride, size, cmp, signal_op;
    uint64_t *signal, signal_value;
    long *sync;
    const int *status;
    size_t *indices;
    size_t answer;
};

struct routine;
typedef void check_fn(const struct routine *, struct call *);

struct routine {
    const char *name;
    void (*call)(struct call *);
    check_fn *check;
    enum operation operation;
    int traits;
    struct element element;
};

extern const struct routine routines[];
extern const size_t routine_count;

/* Each is collective, and finds blank buffers and the handles in the call that it is given. */
check_fn check_put, check_get, check_atomic, check_wait, check_test;
check_fn check_broadcast, check_collect, check_alltoall, check_reduce, check_sync;

/* Calls the functions that belong to no family. */
void check_singles(void);

#ifdef __cplusplus
}
#endif

#endif
