#include "runtime/comm/watch.h"

#include <inttypes.h>

#include "base/log.h"
#include "runtime/comm/wait.h"
#include "transport/net.h"

static inline uint64_t variable_at(const struct iso_watch *watch, size_t index)
{
    return iso_word_load((const char *)watch->variables + index * watch->width, watch->width);
}

static inline uint64_t value_at(const struct iso_watch *watch, size_t index)
{
    return iso_word_load(
        (const char *)watch->values + (watch->one_value ? 0 : index * watch->width), watch->width);
}

static inline uint64_t sign_bit(const struct iso_watch *watch)
{
    return (uint64_t)watch->is_signed << (8 * watch->width - 1);
}

static inline bool compares(const struct iso_watch *watch, uint64_t left, uint64_t right)
{
    /* Flipping the sign bit turns signed order into unsigned order. */
    left ^= sign_bit(watch);
    right ^= sign_bit(watch);
    switch (watch->comparison) {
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

static inline bool is_included(const struct iso_watch *watch, size_t index)
{
    return !watch->excluded || !watch->excluded[index];
}

static inline bool is_met(const struct iso_watch *watch, size_t index)
{
    return compares(watch, variable_at(watch, index), value_at(watch, index));
}

static void add_number(struct iso_text *text, const struct iso_watch *watch, uint64_t bits)
{
    if (bits & sign_bit(watch))
        iso_text_add(text, "-%" PRIu64, 2 * sign_bit(watch) - bits);
    else
        iso_text_add(text, "%" PRIu64, bits);
}

static void describe(const void *subject, struct iso_wait_details *details)
{
    static const char *const operators[] = {
        [SHMEM_CMP_EQ] = "==", [SHMEM_CMP_NE] = "!=", [SHMEM_CMP_GT] = ">",
        [SHMEM_CMP_GE] = ">=", [SHMEM_CMP_LT] = "<",  [SHMEM_CMP_LE] = "<="};
    const struct iso_watch *watch = subject;
    size_t index = 0;
    while (index + 1 < watch->count && (!is_included(watch, index) || is_met(watch, index)))
        index++;

    struct iso_text text = {0};
    iso_text_add(&text, "for the variable at %p",
                 (const void *)((const char *)watch->variables + index * watch->width));
    if (watch->count > 1)
        iso_text_add(&text, " (index %zu of %zu)", index, watch->count);
    iso_text_add(&text, " to be %s ", operators[watch->comparison]);
    add_number(&text, watch, value_at(watch, index));
    iso_text_add(&text, "; it is ");
    add_number(&text, watch, variable_at(watch, index));
    memcpy(details->text, text.chars, sizeof details->text - 1);
}

/* Even a wait that is over at once ends a burst of operations, so the next one leaves alone. */
static inline struct iso_wait begin(const struct iso_watch *watch, bool block)
{
    if (block && iso_job.networked)
        iso_net_flush();
    return (struct iso_wait){.describe = describe, .subject = watch};
}

/* After a look that found nothing: returns whether to look again. */
static inline bool persist(struct iso_wait *wait, bool block)
{
    if (block)
        iso_wait_step(wait);
    else
        iso_wait_glance();
    return block;
}

bool iso_watch_one(const struct iso_watch *watch, bool block, uint64_t *seen)
{
    struct iso_wait wait = begin(watch, block);
    uint64_t value = value_at(watch, 0);
    bool met;
    while (!(met = compares(watch, *seen = variable_at(watch, 0), value)) &&
           persist(&wait, block)) {
    }
    iso_wait_end(&wait);
    return met;
}

bool iso_watch_all(const struct iso_watch *watch, bool block)
{
    struct iso_wait wait = begin(watch, block);
    size_t index = 0;
    while (index < watch->count) {
        if (!is_included(watch, index) || is_met(watch, index))
            index++;
        else if (!persist(&wait, block))
            break;
    }
    iso_wait_end(&wait);
    return index == watch->count;
}

/* A cursor would be shared by all arrays, and could keep step with a loop over several of them. A
 * scattered start starves no index whatever the pattern of calls. */
static size_t scattered_start(size_t count)
{
    static ISO_THREAD_LOCAL uint64_t calls;
    return count > 1 ? iso_mix(++calls) % count : 0;
}

/* Stops at `most` indices. */
static size_t gather(const struct iso_watch *watch, bool block, size_t start, size_t most,
                     size_t *indices)
{
    struct iso_wait wait = begin(watch, block);
    size_t found = 0;
    bool any_included = false;
    do {
        for (size_t seen = 0, index = start; seen < watch->count && found < most; seen++) {
            if (is_included(watch, index)) {
                any_included = true;
                if (is_met(watch, index))
                    indices[found++] = index;
            }
            index = index + 1 < watch->count ? index + 1 : 0;
        }
    } while (found == 0 && any_included && persist(&wait, block));
    iso_wait_end(&wait);
    return found;
}

size_t iso_watch_any(const struct iso_watch *watch, bool block)
{
    size_t index = SIZE_MAX;
    gather(watch, block, scattered_start(watch->count), 1, &index);
    return index;
}

size_t iso_watch_some(const struct iso_watch *watch, bool block, size_t *indices)
{
    return gather(watch, block, 0, SIZE_MAX, indices);
}
