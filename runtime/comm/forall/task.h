/* A task's record, which lies at the top of its stack, and queues of them. */
#ifndef ISO_TASK_H
#define ISO_TASK_H

#include "runtime/comm/forall/stacks.h"
#include "transport/ticket.h"

struct iso_forall_task {
    struct iso_stack stack; /* first */
    struct iso_forall_task *next;
    const struct iso_forall_task *ahead; /* only a hint */

    /* While it waits. */
    const void *caller;
    unsigned routine;
    const struct iso_wait *wait; /* or NULL */
    struct iso_ticket ticket;    /* these two only for the first of a run (sleepers.h) */
    struct iso_forall_task *end_of_run;

    struct loop *loop;
};

_Static_assert(sizeof(struct iso_forall_task) <= ISO_STACK_HEADER, "it lies above its stack");

struct iso_task_queue {
    struct iso_forall_task *first;
    struct iso_forall_task *last;
};

/* Of tasks that are linked already. */
static inline void iso_tasks_append(struct iso_task_queue *queue, struct iso_forall_task *first,
                                    struct iso_forall_task *last)
{
    last->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = first;
    queue->last = last;
}

static inline void iso_tasks_push(struct iso_task_queue *queue, struct iso_forall_task *task)
{
    iso_tasks_append(queue, task, task);
}

static inline struct iso_forall_task *iso_tasks_pop(struct iso_task_queue *queue)
{
    struct iso_forall_task *task = queue->first;
    if (task)
        queue->first = task->next;
    return task;
}

#endif
