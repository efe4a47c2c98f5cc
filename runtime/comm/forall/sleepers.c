#include "runtime/comm/forall/sleepers.h"

#include "base/arith.h"
#include "transport/allocate.h"

#define LEAST_SLOTS 16

static struct iso_sleep_queue *slot_for(const struct iso_sleepers *sleepers,
                                        const uint64_t *counter)
{
    for (size_t at = iso_mix((uintptr_t)counter);; at++) {
        struct iso_sleep_queue *slot = &sleepers->slots[at & (sleepers->slot_count - 1)];
        if (!slot->counter || slot->counter == counter)
            return slot;
    }
}

static void enlist(struct iso_sleepers *sleepers, struct iso_sleep_queue *queue)
{
    queue->next = NULL;
    *(sleepers->first ? &sleepers->last->next : &sleepers->first) = queue;
    sleepers->last = queue;
}

/* Queues without tasks are dropped, so that contexts which come and go leave nothing behind. */
static void rehash(struct iso_sleepers *sleepers)
{
    struct iso_sleepers old = *sleepers;
    *sleepers = (struct iso_sleepers){.slot_count = LEAST_SLOTS};
    for (const struct iso_sleep_queue *queue = old.first; queue; queue = queue->next)
        sleepers->taken++;
    while (sleepers->slot_count < 4 * sleepers->taken)
        sleepers->slot_count *= 2;
    sleepers->slots = iso_net_zeroed(sleepers->slot_count * sizeof *sleepers->slots);
    for (const struct iso_sleep_queue *queue = old.first; queue; queue = queue->next) {
        struct iso_sleep_queue *slot = slot_for(sleepers, queue->counter);
        *slot = *queue;
        enlist(sleepers, slot);
    }
    free(old.slots);
}

struct iso_sleep_queue *iso_sleepers_queue_for(struct iso_sleepers *sleepers,
                                               const uint64_t *counter)
{
    ISO_ASSERT(counter);
    if (2 * sleepers->taken >= sleepers->slot_count)
        rehash(sleepers);
    struct iso_sleep_queue *queue = slot_for(sleepers, counter);
    if (!queue->tasks.first) {
        sleepers->taken += !queue->counter;
        queue->counter = counter;
        enlist(sleepers, queue);
    }
    return queue;
}

bool iso_sleepers_wake(struct iso_sleepers *sleepers, struct iso_task_queue *ready)
{
    bool has_woken = false;
    struct iso_sleep_queue *queue = sleepers->first;
    sleepers->first = sleepers->latest = NULL;
    for (struct iso_sleep_queue *next; queue; queue = next) {
        next = queue->next;
        uint64_t reached = __atomic_load_n(queue->counter, __ATOMIC_ACQUIRE);
        for (struct iso_forall_task *run;
             (run = queue->tasks.first) && queue->first_value <= reached;) {
            queue->tasks.first = run->end_of_run->next;
            if (queue->tasks.first)
                queue->first_value = queue->tasks.first->ticket.value;
            iso_tasks_append(ready, run, run->end_of_run);
            has_woken = true;
        }
        if (queue->tasks.first)
            enlist(sleepers, queue);
    }
    return has_woken;
}

void iso_sleepers_free(struct iso_sleepers *sleepers)
{
    ISO_ASSERT(!sleepers->first);
    free(sleepers->slots);
}
