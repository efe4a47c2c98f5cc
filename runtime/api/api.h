/* What the generated entry points call: each function here checks its arguments, announces an
 * event, and makes one call down. */
#ifndef ISO_API_H
#define ISO_API_H

#include <pshmem.h>
#include <shmemx.h>

#include "base/routine.h"
#include "runtime/api/arguments.h"
#include "runtime/api/call.h"
#include "runtime/coll/kernels.h"
#include "runtime/comm/condition.h"
#include "runtime/comm/rma.h"

/* The generator starts each routine with this. */
#define ISO_ENTER(number) (iso_routine = (number), iso_caller = __builtin_return_address(0))

static inline uint64_t iso_bits_of(const void *value, size_t width)
{
    uint32_t narrow;
    uint64_t wide;
    memcpy(width == sizeof wide ? (void *)&wide : (void *)&narrow, value, width);
    return width == sizeof wide ? wide : narrow;
}

/* setup.c */
int iso_api_init_thread(int requested, int *provided);
int iso_api_init_with(const shmemx_boot_t *boot, int requested, int *provided);
void iso_api_finalize(void);
_Noreturn void iso_api_global_exit(int status);
int iso_api_query(const int *field);
int iso_api_pe_accessible(int pe);
int iso_api_addr_accessible(const void *address, int pe);
void *iso_api_ptr(shmem_team_t handle, const void *address, int pe);

/* heap.c */
void *iso_api_malloc(size_t size, long hints);
void *iso_api_calloc(size_t count, size_t size);
void *iso_api_align(size_t alignment, size_t size);
void *iso_api_realloc(void *block, size_t size);
void iso_api_heap_info(shmemx_heap_info_t *info);
void *iso_api_device_ptr(const void *address, int pe);

/* teams.c */
struct iso_new_team {
    const shmem_team_config_t *config;
    long mask;
    shmem_team_t *handle;
};

int iso_api_team_size(shmem_team_t handle);
int iso_api_translate_pe(shmem_team_t from, int pe, shmem_team_t to);
int iso_api_team_config(shmem_team_t handle, long mask, shmem_team_config_t *config);
int iso_api_split_strided(shmem_team_t handle, struct iso_members subset,
                          const struct iso_new_team *wanted);
int iso_api_split_2d(shmem_team_t handle, int xrange, const struct iso_new_team *row,
                     const struct iso_new_team *column);
void iso_api_team_destroy(shmem_team_t handle);

/* contexts.c */
int iso_api_ctx_create(shmem_team_t handle, long options, shmem_ctx_t *ctx);
void iso_api_ctx_destroy(shmem_ctx_t ctx);
int iso_api_ctx_team(shmem_ctx_t ctx, shmem_team_t *team);
void iso_api_session(shmem_ctx_t ctx, bool start, long options);
void iso_api_fence(shmem_ctx_t ctx);
void iso_api_quiet(shmem_ctx_t ctx);
void iso_api_pe_quiet(shmem_ctx_t ctx, const int *pes, size_t count);

/* transfers.c */
void iso_api_put_bytes(shmem_ctx_t ctx, void *dest, const void *source, size_t count, int pe,
                       struct iso_form form);
void iso_api_get(shmem_ctx_t ctx, void *dest, const void *source, size_t count, int pe,
                 struct iso_form form);
void iso_api_put_signal(shmem_ctx_t ctx, void *dest, const void *source, size_t count, int pe,
                        struct iso_form form, uint64_t *word, uint64_t signal, int operation);
void iso_api_put_strided(shmem_ctx_t ctx, void *dest, const void *source,
                         const struct iso_pattern *pattern, int pe);
void iso_api_get_strided(shmem_ctx_t ctx, void *dest, const void *source,
                         const struct iso_pattern *pattern, int pe);
void iso_api_atomic(shmem_ctx_t ctx, void *fetched, const void *word,
                    const struct iso_atomic *atomic, int pe);
void iso_api_fetch_nonblocking(shmem_ctx_t ctx, void *fetched, const void *word,
                               const struct iso_atomic *atomic, int pe);

/* words.c. The last two take a shortcut if the transfer is one word, or a short put. */
void iso_api_put64(shmem_ctx_t ctx, void *dest, uint64_t bits, int pe);
void iso_api_put32(shmem_ctx_t ctx, void *dest, uint64_t bits, int pe);
void iso_api_update64(shmem_ctx_t ctx, void *word, uint64_t operand, int pe, enum iso_atomic_op op);
void iso_api_update32(shmem_ctx_t ctx, void *word, uint64_t operand, int pe, enum iso_atomic_op op);
void iso_api_put(shmem_ctx_t ctx, void *dest, const void *source, size_t count, int pe,
                 struct iso_form form);
void iso_api_get_nonblocking(shmem_ctx_t ctx, void *dest, const void *source, size_t count, int pe,
                             struct iso_form form);

/* `width` is a constant in both. */
static inline void iso_api_put_value(shmem_ctx_t ctx, void *dest, const void *value, size_t width,
                                     int pe)
{
    if (width == 8 || width == 4)
        (width == 8 ? iso_api_put64 : iso_api_put32)(ctx, dest, iso_bits_of(value, width), pe);
    else
        iso_api_put_bytes(ctx, dest, value, 1, pe, (struct iso_form){(uint32_t)width, 0});
}

static inline void iso_api_update(shmem_ctx_t ctx, void *word, enum iso_atomic_op op, size_t width,
                                  uint64_t operand, int pe)
{
    (width == 8 ? iso_api_update64 : iso_api_update32)(ctx, word, operand, pe, op);
}

/* waiting.c */
int iso_api_wait_one(const struct iso_condition *condition, bool block, uint64_t *seen);
int iso_api_wait_timed(struct iso_condition *condition, double seconds, uint64_t *seen);
int iso_api_wait_all(const struct iso_condition *condition, bool block);
size_t iso_api_wait_any(const struct iso_condition *condition, bool block);
size_t iso_api_wait_some(const struct iso_condition *condition, bool block, size_t *indices);
void iso_api_set_lock(void *lock, size_t width);
int iso_api_test_lock(void *lock, size_t width);
void iso_api_clear_lock(void *lock, size_t width);

/* messages.c */
int iso_api_am_create(shmem_team_t handle, shmemx_am_handler_t handler, void *arg,
                      shmemx_am_t *made);
void iso_api_am_send(shmemx_am_t handle, const void *message, size_t bytes, int pe);
int iso_api_am_poll(void);
void iso_api_am_drain(shmem_team_t handle);
void iso_api_am_destroy(shmemx_am_t handle);

/* forall.c */
void iso_api_forall(size_t count, void (*body)(size_t i, void *arg), void *arg);

/* collectives.c. The participants are a team or an active set. */
struct iso_participants {
    shmem_team_t team;
    bool is_active_set;
    int start;
    int log_stride;
    int size;
    const void *psync;
    size_t psync_width; /* of an element: a long in C, and 4 bytes in Fortran */
    const void *pwrk;
    bool is_nonblocking; /* only a sync, a broadcast, an alltoall or a reduction, on a team */
    shmemx_req_h *request;
};

void iso_api_sync(const struct iso_participants *who, bool quiet_first);
void iso_api_broadcast(const struct iso_participants *who, void *dest, const void *source,
                       size_t count, size_t width, int root);
void iso_api_collect(const struct iso_participants *who, void *dest, const void *source,
                     size_t count, size_t width);
void iso_api_fcollect(const struct iso_participants *who, void *dest, const void *source,
                      size_t count, size_t width);
void iso_api_alltoall(const struct iso_participants *who, void *dest, const void *source,
                      const struct iso_pattern *pattern);
void iso_api_alltoallv(const struct iso_participants *who, void *dest, const size_t *dest_offsets,
                       size_t *dest_sizes, const void *source, struct iso_pieces pieces);
void iso_api_reduce(const struct iso_participants *who, void *dest, const void *source,
                    size_t count, enum iso_kernel_id kernel, enum iso_collective kind);

/* requests.c. The first gives a collective call a plan; `event` is read if there are listeners. */
struct iso_operands;
struct iso_task *iso_api_begin_request(const shmemx_req_h *request, struct iso_operands *call,
                                       const struct iso_event *event);
int iso_api_finish_request(shmemx_req_h *request, bool block);

#endif
