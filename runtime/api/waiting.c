/* Waits, tests and locks. */
#include "base/log.h"
#include "runtime/api/api.h"
#include "runtime/comm/lock.h"

static void check_arrays(const struct iso_watch *watch, size_t bytes, const size_t *indices)
{
    size_t status_bytes = watch->excluded ? watch->count * sizeof *watch->excluded : 0;
    size_t indices_bytes = indices ? watch->count * sizeof *indices : 0;
    iso_check_disjoint("ivars", watch->variables, bytes, "status", watch->excluded, status_bytes);
    iso_check_disjoint("ivars", watch->variables, bytes, "indices", indices, indices_bytes);
    iso_check_disjoint("status", watch->excluded, status_bytes, "indices", indices, indices_bytes);
}

static inline void begin_watch(const struct iso_watch *watch, const size_t *indices)
{
    iso_call_begin();
    size_t bytes = iso_saturating_mul(watch->count, watch->width);
    iso_arg_symmetric("ivar", watch->variables, bytes, watch->width, ISO_WRITE);
    if (ISO_UNLIKELY(watch->comparison < SHMEM_CMP_EQ || watch->comparison > SHMEM_CMP_LE))
        iso_fatal("cmp is %d; pass SHMEM_CMP_EQ, _NE, _GT, _GE, _LT or _LE, before the value",
                  watch->comparison);
    if (!watch->one_value)
        iso_arg_local("cmp_values", watch->values, bytes, watch->width);
    if (ISO_UNLIKELY(iso_job.checking))
        check_arrays(watch, bytes, indices);
}

int iso_api_watch_one(const struct iso_watch *watch, bool block, uint64_t *seen)
{
    uint64_t unwanted;
    begin_watch(watch, NULL);
    bool met = iso_watch_one(watch, block, seen ? seen : &unwanted);
    iso_call_end();
    return met;
}

int iso_api_watch_all(const struct iso_watch *watch, bool block)
{
    begin_watch(watch, NULL);
    bool met = iso_watch_all(watch, block);
    iso_call_end();
    return met;
}

size_t iso_api_watch_any(const struct iso_watch *watch, bool block)
{
    begin_watch(watch, NULL);
    size_t index = iso_watch_any(watch, block);
    iso_call_end();
    return index;
}

size_t iso_api_watch_some(const struct iso_watch *watch, bool block, size_t *indices)
{
    begin_watch(watch, indices);
    iso_arg_local("indices", indices, watch->count * sizeof *indices, sizeof *indices);
    size_t found = iso_watch_some(watch, block, indices);
    iso_call_end();
    return found;
}

static struct iso_place begin_lock(long *lock)
{
    iso_call_begin();
    return iso_arg_symmetric("lock", lock, sizeof *lock, sizeof *lock, ISO_WRITE);
}

void iso_api_set_lock(long *lock)
{
    iso_lock_set(begin_lock(lock));
    iso_call_end();
}

int iso_api_test_lock(long *lock)
{
    bool acquired = iso_lock_try(begin_lock(lock));
    iso_call_end();
    return !acquired;
}

void iso_api_clear_lock(long *lock)
{
    iso_lock_clear(begin_lock(lock));
    iso_call_end();
}
