/* Waits, tests and locks. */
#include <math.h>

#include "base/log.h"
#include "base/os.h"
#include "runtime/api/api.h"
#include "runtime/comm/lock.h"

static inline void check_condition(const struct iso_condition *condition)
{
    iso_call_begin();
    size_t bytes = iso_saturating_mul(condition->count, condition->width);
    iso_place_of("ivar", condition->variables, bytes, ISO_WRITE);
    if (bytes > 0)
        iso_arg_atomic_word("ivar", condition->variables, condition->width);
    if (ISO_UNLIKELY(condition->comparison < SHMEM_CMP_EQ || condition->comparison > SHMEM_CMP_LE))
        iso_fatal("cmp is %d; pass SHMEM_CMP_EQ, _NE, _GT, _GE, _LT or _LE, before the value",
                  condition->comparison);
    if (!condition->one_value && bytes > 0) {
        iso_arg_pointer("cmp_values", condition->values);
        iso_arg_atomic_word("cmp_values", condition->values, condition->width);
    }
}

static inline void announce_wait(struct iso_event *event, const struct iso_condition *condition,
                                 bool block, const size_t *indices)
{
    if (iso_events_on()) {
        event->kind = ISO_EVENT_WAIT;
        event->wait = (struct iso_wait_event){condition, block, .indices = indices};
        iso_event_before(event);
        iso_late_issue(NULL, ISO_LATE_WAIT);
    }
}

static inline void end_wait(struct iso_event *event, size_t met, const size_t *met_indices)
{
    if (iso_events_on()) {
        event->wait.met = met;
        event->wait.met_indices = met_indices;
        iso_call_end_with(event);
    }
}

int iso_api_wait_one(const struct iso_condition *condition, bool block, uint64_t *seen)
{
    uint64_t unwanted;
    struct iso_event event;
    check_condition(condition);
    announce_wait(&event, condition, block, NULL);
    bool met = iso_condition_one(condition, block, seen ? seen : &unwanted);
    end_wait(&event, met, NULL);
    return met;
}

int iso_api_wait_timed(struct iso_condition *condition, double seconds, uint64_t *seen)
{
    if (isnan(seconds))
        iso_fatal("seconds is not a number; pass the longest time to wait, or INFINITY");
    if (seconds < 1e9) /* any more would overflow, and is as good as for ever */
        condition->deadline = iso_now() + (seconds > 0 ? (uint64_t)(seconds * ISO_SECOND) : 0);
    return iso_api_wait_one(condition, true, seen);
}

int iso_api_wait_all(const struct iso_condition *condition, bool block)
{
    struct iso_event event;
    check_condition(condition);
    announce_wait(&event, condition, block, NULL);
    bool met = iso_condition_all(condition, block);
    end_wait(&event, met ? condition->count : 0, NULL);
    return met;
}

size_t iso_api_wait_any(const struct iso_condition *condition, bool block)
{
    struct iso_event event;
    check_condition(condition);
    announce_wait(&event, condition, block, NULL);
    size_t index = iso_condition_any(condition, block);
    end_wait(&event, index != SIZE_MAX, &index);
    return index;
}

size_t iso_api_wait_some(const struct iso_condition *condition, bool block, size_t *indices)
{
    struct iso_event event;
    check_condition(condition);
    iso_arg_local("indices", indices, condition->count * sizeof *indices);
    announce_wait(&event, condition, block, indices);
    size_t found = iso_condition_some(condition, block, indices);
    end_wait(&event, found, indices);
    return found;
}

static inline struct iso_place begin_lock(struct iso_event *event, enum iso_lock_action action,
                                          const void *lock, size_t width)
{
    iso_call_begin();
    struct iso_place place = iso_place_of("lock", lock, width, ISO_WRITE);
    iso_arg_atomic_word("lock", lock, width);
    if (iso_events_on()) {
        event->kind = ISO_EVENT_LOCK;
        event->lock = (struct iso_lock_event){action, .lock = lock, .width = width};
        iso_event_before(event);
    }
    return place;
}

static inline void end_lock(struct iso_event *event, bool acquired)
{
    if (iso_events_on()) {
        event->lock.acquired = acquired;
        iso_call_end_with(event);
    }
}

void iso_api_set_lock(void *lock, size_t width)
{
    struct iso_event event;
    iso_lock_set(begin_lock(&event, ISO_LOCK_SET, lock, width), width);
    end_lock(&event, true);
}

int iso_api_test_lock(void *lock, size_t width)
{
    struct iso_event event;
    bool acquired = iso_lock_try(begin_lock(&event, ISO_LOCK_TEST, lock, width), width);
    end_lock(&event, acquired);
    return !acquired;
}

void iso_api_clear_lock(void *lock, size_t width)
{
    struct iso_event event;
    iso_lock_clear(begin_lock(&event, ISO_LOCK_CLEAR, lock, width), width);
    end_lock(&event, false);
}
