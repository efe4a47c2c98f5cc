#include "transport/completion.h"

#include <stddef.h>

#include "base/assert.h"

void iso_completion_init(struct iso_completion *completion)
{
    *completion = (struct iso_completion){0};
    TAILQ_INIT(&completion->list);
}

static void count(struct iso_completion *completion, const struct iso_pending *pending,
                  unsigned change)
{
    __atomic_store_n(&completion->unordered,
                     completion->unordered + (pending->unordered ? change : 0), __ATOMIC_RELEASE);
    /* Last, as an empty list may be freed at once. */
    __atomic_store_n(&completion->count, completion->count + change, __ATOMIC_RELEASE);
}

void iso_completion_add(struct iso_completion *completion, struct iso_pending *pending)
{
    ISO_ASSERT(!pending->completion);
    pending->completion = completion;
    pending->serial = ++completion->issued;
    TAILQ_INSERT_TAIL(&completion->list, pending, entry);
    count(completion, pending, 1);
}

void iso_completion_remove(struct iso_pending *pending)
{
    struct iso_completion *completion = pending->completion;
    if (!completion)
        return;
    ISO_ASSERT(completion->count > 0);
    pending->completion = NULL;
    TAILQ_REMOVE(&completion->list, pending, entry);
    count(completion, pending, -1U);
}

struct iso_pending *iso_completion_next(const struct iso_completion *completion,
                                        const struct iso_scope *scope,
                                        const struct iso_pending *previous)
{
    struct iso_pending *next =
        previous ? TAILQ_NEXT(previous, entry) : TAILQ_FIRST(&completion->list);
    for (; next && next->serial <= scope->issued; next = TAILQ_NEXT(next, entry))
        if ((next->unordered || !scope->only_unordered) &&
            (!scope->only_to_pes || next->pe == scope->pes[0] || next->pe == scope->pes[1]))
            return next;
    return NULL;
}
