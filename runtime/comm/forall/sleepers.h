/* A thread's tasks that wait for tickets. Those in a row that have the same ticket are a *run*, and
 * wake together. Each counter has a queue of its own: behind another's, runs would wake out of
 * step, and send several times as many batches. */
#ifndef ISO_SLEEPERS_H
#define ISO_SLEEPERS_H

#include "base/compiler.h"
#include "runtime/comm/forall/task.h"

struct iso_sleep_queue {
    const uint64_t *counter; /* NULL in a free slot; may be stale if there are no tasks */
    uint64_t first_value;    /* copied, so that a poll touches no task's stack */
    struct iso_task_queue tasks;
    struct iso_forall_task *last_run; /* its first */
    struct iso_sleep_queue *next;     /* that has tasks */
};

/* Starts zeroed. */
struct iso_sleepers {
    struct iso_sleep_queue *slots; /* hashed by counter, and at most half taken */
    size_t slot_count;
    size_t taken;
    struct iso_sleep_queue *first; /* of those with tasks, the oldest first */
    struct iso_sleep_queue *last;
    struct iso_sleep_queue *latest; /* that a task was added to, if it still has tasks */
};

/* The counter's queue, which must then be given a task. */
struct iso_sleep_queue *iso_sleepers_queue_for(struct iso_sleepers *sleepers,
                                               const uint64_t *counter);

static inline void iso_sleepers_add(struct iso_sleepers *sleepers, struct iso_forall_task *task,
                                    const struct iso_ticket *ticket)
{
    struct iso_sleep_queue *queue = sleepers->latest;
    if (!queue || queue->counter != ticket->counter)
        queue = sleepers->latest = iso_sleepers_queue_for(sleepers, ticket->counter);
    if (ISO_UNLIKELY(!queue->tasks.first))
        queue->first_value = ticket->value;
    if (ISO_UNLIKELY(!queue->tasks.first || queue->last_run->ticket.value != ticket->value)) {
        queue->last_run = task;
        task->ticket = *ticket;
        task->wait = NULL;
    }
    queue->last_run->end_of_run = task;
    iso_tasks_push(&queue->tasks, task);
}

/* Moves the runs that are due to `ready`, and returns whether there were any. */
bool iso_sleepers_wake(struct iso_sleepers *sleepers, struct iso_task_queue *ready);

/* One that has slept long, or NULL if none sleeps. */
static inline const struct iso_forall_task *iso_sleepers_any(const struct iso_sleepers *sleepers)
{
    return sleepers->first ? sleepers->first->tasks.first : NULL;
}

void iso_sleepers_free(struct iso_sleepers *sleepers);

#endif
