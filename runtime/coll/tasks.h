/* A task is a non-blocking collective under way: a plan, and how far it has got. The tasks of one
 * team run one after the other, in the order of their starts, and those of different teams side by
 * side. Whoever starts, tests or waits for any task advances them all. While the program does none
 * of that, a thread of the library does, which is started with the first task that needs it.
 *
 * A handle is an index and a generation, so a stale one is recognised. */
#ifndef ISO_TASKS_H
#define ISO_TASKS_H

#include <shmemx.h>

#include "runtime/coll/steps.h"

struct iso_task;

/* The library's thread calls `place_thread` as it starts. */
void iso_tasks_open(void (*place_thread)(void));
void iso_tasks_close(void);

/* Gives the call a plan, which an algorithm then fills. `note` is from malloc or NULL, and is freed
 * with the task. */
struct iso_task *iso_task_create(struct iso_operands *call, void *note);

/* Takes the steps that need no waiting and little time. The caller holds the team. */
shmemx_req_h iso_task_start(struct iso_task *task, const struct iso_operands *call);

/* NULL unless the handle is live. */
struct iso_task *iso_task_find(shmemx_req_h handle);
void *iso_task_note(const struct iso_task *task);

/* Returns whether the task has finished, which it has if `block`. */
bool iso_task_advance(struct iso_task *task, bool block);

/* For one that has finished. Its handle dies. */
void iso_task_destroy(struct iso_task *task);

/* Ends the job if a task of the team, or of any with NULL, has a live handle. */
void iso_tasks_require_none(const struct iso_team *team);

#endif
