#include "runtime/comm/condition.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/log.h"
#include "base/os.h"
#include "runtime/comm/am/handler.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/wait.h"

static inline uint64_t variable_at(const struct iso_condition *condition, size_t index)
{
    return iso_word_load((const char *)condition->variables + index * condition->width,
                         condition->width);
}

static inline uint64_t value_at(const struct iso_condition *condition, size_t index)
{
    return iso_word_load((const char *)condition->values +
                             (condition->one_value ? 0 : index * condition->width),
                         condition->width);
}

static inline uint64_t sign_bit(const struct iso_condition *condition)
{
    return (uint64_t)condition->is_signed << (8 * condition->width - 1);
}

static inline bool compares(const struct iso_condition *condition, uint64_t left, uint64_t right)
{
    /* Flipping the sign bit turns signed order into unsigned order. */
    left ^= sign_bit(condition);
    right ^= sign_bit(condition);
    switch (condition->comparison) {
    case SHMEM_CMP_EQ:
        return left == right;
    case SHMEM_CMP_NE:
        return left != right;
    case SHMEM_CMP_GT:
        return left > right;
    case SHMEM_CMP_GE:
        return left >= right;
    case SHMEM_CMP_LT:
        return left < right;
    default:
        return left <= right;
    }
}

static inline bool is_included(const struct iso_condition *condition, size_t index)
{
    return !condition->excluded || !condition->excluded[index];
}

static inline bool is_met(const struct iso_condition *condition, size_t index)
{
    return compares(condition, variable_at(condition, index), value_at(condition, index));
}

static void add_number(struct iso_text *text, const struct iso_condition *condition, uint64_t bits)
{
    if (bits & sign_bit(condition))
        iso_text_add(text, "-%" PRIu64, 2 * sign_bit(condition) - bits);
    else
        iso_text_add(text, "%" PRIu64, bits);
}

static void describe(const void *subject, struct iso_wait_details *details)
{
    static const char *const operators[] = {
        [SHMEM_CMP_EQ] = "==", [SHMEM_CMP_NE] = "!=", [SHMEM_CMP_GT] = ">",
        [SHMEM_CMP_GE] = ">=", [SHMEM_CMP_LT] = "<",  [SHMEM_CMP_LE] = "<="};
    const struct iso_condition *condition = subject;
    size_t index = 0;
    while (index + 1 < condition->count &&
           (!is_included(condition, index) || is_met(condition, index)))
        index++;

    struct iso_text text = {0};
    details->object = (const char *)condition->variables + index * condition->width;
    iso_text_add(&text, "for the variable at %p", details->object);
    if (condition->count > 1)
        iso_text_add(&text, " (index %zu of %zu)", index, condition->count);
    if (!condition->is_unstated) {
        iso_text_add(&text, " to be %s ", operators[condition->comparison]);
        add_number(&text, condition, value_at(condition, index));
    }
    details->has_deadline = condition->deadline != 0;
    iso_text_add(&text, "; it is ");
    add_number(&text, condition, variable_at(condition, index));
    memcpy(details->text, text.chars, sizeof details->text - 1);
}

/* Even a wait that is over at once ends a burst of operations, so the next one leaves alone. */
static inline struct iso_wait begin(const struct iso_condition *condition, bool block)
{
    if (block && !iso_forall_task) /* whose batches leave when all tasks wait */
        iso_flush();
    bool is_cancellable = block && !iso_forall_task && !iso_am_in_handler;
    if (is_cancellable)
        pthread_testcancel();
    return (struct iso_wait){describe, condition, .is_cancellable = is_cancellable};
}

/* After a look that found nothing: returns whether to look again. */
static inline bool retry(struct iso_wait *wait, bool block)
{
    if (block)
        iso_wait_step(wait);
    else
        iso_wait_poll_for(wait);
    return block;
}

bool iso_condition_one(const struct iso_condition *condition, bool block, uint64_t *seen)
{
    struct iso_wait wait = begin(condition, block);
    uint64_t value = value_at(condition, 0);
    bool met;
    while (!(met = compares(condition, *seen = variable_at(condition, 0), value)) &&
           retry(&wait, block && (!condition->deadline || iso_now() < condition->deadline))) {
    }
    iso_wait_end(&wait);
    return met;
}

bool iso_condition_all(const struct iso_condition *condition, bool block)
{
    struct iso_wait wait = begin(condition, block);
    size_t index = 0;
    while (index < condition->count) {
        if (!is_included(condition, index) || is_met(condition, index))
            index++;
        else if (!retry(&wait, block))
            break;
    }
    iso_wait_end(&wait);
    return index == condition->count;
}

/* A cursor would be shared by all arrays, and could keep step with a loop over several of them. A
 * scattered start starves no index whatever the pattern of calls. */
static size_t scattered_start(size_t count)
{
    static ISO_THREAD_LOCAL uint64_t calls;
    return count > 1 ? iso_mix(++calls) % count : 0;
}

/* Stops at `most` indices. */
static size_t gather(const struct iso_condition *condition, bool block, size_t start, size_t most,
                     size_t *indices)
{
    struct iso_wait wait = begin(condition, block);
    size_t found = 0;
    bool any_included = false;
    do {
        for (size_t seen = 0, index = start; seen < condition->count && found < most; seen++) {
            if (is_included(condition, index)) {
                any_included = true;
                if (is_met(condition, index))
                    indices[found++] = index;
            }
            index = index + 1 < condition->count ? index + 1 : 0;
        }
    } while (found == 0 && any_included && retry(&wait, block));
    iso_wait_end(&wait);
    return found;
}

size_t iso_condition_any(const struct iso_condition *condition, bool block)
{
    size_t index = SIZE_MAX;
    gather(condition, block, scattered_start(condition->count), 1, &index);
    return index;
}

size_t iso_condition_some(const struct iso_condition *condition, bool block, size_t *indices)
{
    return gather(condition, block, 0, SIZE_MAX, indices);
}
