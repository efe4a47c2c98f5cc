#include "runtime/comm/forall/forall.h"

#include <errno.h>
#include <fenv.h>
#include <stdio.h>
#include <sys/queue.h>

#include "base/annotate.h"
#include "base/callers.h"
#include "base/os.h"
#include "base/routine.h"
#include "base/size.h"
#include "runtime/comm/am/handler.h"
#include "runtime/comm/forall/sleepers.h"
#include "runtime/comm/wait.h"

#define LEAST_STACK (64 * ISO_KIB)

/* More than a probe of a hash table makes, and under a microsecond of spinning. */
#define ATOMICS_PER_TURN 64

/* Of the tasks that take turns, so many have one for each poll. A lock that thousands wait for then
 * changes hands as fast as with a few. */
#define TURNS_PER_POLL 64

/* A round trip and the peer's time between polls take about as long as running all but one of these
 * groups of tasks, so their requests are sent group by group. */
#define GROUPS 4

/* Tasks wake in the order in which they went to sleep. So each prefetches the stack of one that
 * came this much later, which covers a miss in the TLB; and at most so many lines, about a get's
 * frames. */
#define LOOK_AHEAD 4
#define PREFETCHED_LINES 12

struct loop {
    struct iso_forall_loop wanted;
    uint64_t call_path;
    femode_t modes; /* its caller's */
    size_t next;    /* iteration */
    unsigned tasks;
    struct iso_forall_task *parent; /* which called it, and waits */
    bool is_listed;
    LIST_ENTRY(loop) entry;
};

/* What the C++ ABI keeps for each thread. */
struct exceptions {
    void *caught;
    unsigned uncaught;
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the ABI's name */
struct exceptions *__cxa_get_globals(void) ISO_IF_LINKED;

int omp_get_level(void) ISO_IF_LINKED;

/* One for each thread that is in a loop, on that thread's own stack. */
struct scheduler {
    struct iso_forall_task *current;
    struct iso_task_queue ready;
    unsigned unsent; /* tasks that have gone to sleep since the batches last left */
    unsigned limit;
    unsigned tasks;
    struct iso_forall_task *recent[LOOK_AHEAD]; /* sleepers, by their count */
    void (*note_pause)(bool is_paused);
    int *error;                    /* the thread's errno */
    struct exceptions *exceptions; /* or NULL */
    LIST_HEAD(, loop) loops;       /* that may have iterations left, the innermost first */
    struct iso_task_queue turns;
    struct iso_stack *ended;
    uint64_t sendings;
    int openmp_level;
    unsigned inner_loops;        /* that have ended */
    struct iso_forall_task root; /* the thread's own stack */
    struct iso_wait wait;        /* the root's */
    struct iso_sleepers sleepers;

    /* Only a task can walk its own stack, so one does as the root's wait grows long. */
    const struct iso_forall_task *traced; /* or NULL */
    struct iso_callers trace;
};

ISO_THREAD_LOCAL struct iso_forall_task *iso_forall_task;
ISO_THREAD_LOCAL unsigned isoheap_atomics_left;

static ISO_THREAD_LOCAL struct scheduler *scheduler;

static struct {
    unsigned tasks;
    size_t stack_bytes;
} limits;

void iso_forall_open(unsigned tasks, size_t stack_bytes)
{
    limits.tasks = tasks;
    limits.stack_bytes = iso_max(stack_bytes, LEAST_STACK);
    iso_stacks_open(limits.stack_bytes);
}

void iso_forall_close(void)
{
    iso_stacks_close();
}

static void prepend_callers(struct iso_exported_callers *outer, const struct iso_callers *inner)
{
    struct iso_exported_callers all = iso_callers_export(inner);
    size_t count = 0;
    while (count < ISO_MOST_CALLERS && inner->frames[count])
        count++;
    memcpy(all.frames + count, outer->frames, (ISO_MOST_CALLERS - count) * sizeof *all.frames);
    *outer = all;
}

static void describe(const void *subject, struct iso_wait_details *details)
{
    const struct scheduler *self = subject;
    const struct iso_forall_task *task = iso_sleepers_any(&self->sleepers);
    if (!task)
        task = self->traced ? self->traced : self->turns.first;
    if (!task)
        return;
    details->routine = task->routine;
    if (task == self->traced)
        prepend_callers(&details->callers, &self->trace);
    else
        details->callers = iso_callers_export(&(struct iso_callers){{task->caller}});
    if (task->wait && task->wait->describe)
        task->wait->describe(task->wait->subject, details);
    else if (task->ticket.counter && task->ticket.counter != &self->sendings)
        iso_wait_describe_ticket(&task->ticket, details);
    for (const struct iso_forall_task *each = self->turns.first; each; each = each->next) {
        struct iso_wait_details other = {0};
        if (each->wait && each->wait->describe && !details->has_deadline)
            each->wait->describe(each->wait->subject, &other);
        details->has_deadline |= other.has_deadline;
    }
    details->blocker = 0; /* another iteration may yet clear a lock */
    size_t length = strlen(details->text);
    snprintf(details->text + length, sizeof details->text - length,
             ", as one of %u iteration%s of shmemx_forall", self->tasks,
             self->tasks == 1 ? "" : "s");
}

/* The program's code is about to run, so the thread is no longer blocked. */
static void end_root_wait(struct scheduler *self)
{
    if (!self->wait.polled && !self->wait.backoff.began && !self->wait.backoff.spins)
        return;
    iso_wait_end(&self->wait);
    self->traced = NULL;
    self->wait = (struct iso_wait){describe, self};
}

bool iso_forall_is_in_own_region(void)
{
    return ISO_UNLIKELY(omp_get_level) && omp_get_level() != scheduler->openmp_level;
}

static void run_iterations(void);

static struct iso_forall_task *start_task(struct scheduler *self, struct loop *loop)
{
    struct iso_stack *stack = self->ended;
    if (stack) {
        self->ended = stack->next;
        iso_fiber_finish(&stack->fiber);
    } else if ((stack = iso_stack_take(loop->tasks == 0))) {
        if (loop->wanted.note_stack)
            loop->wanted.note_stack(stack->fiber.stack, stack->fiber.stack_size);
    } else {
        if (loop->tasks == 0)
            iso_fatal("there is no memory for a task's stack of %s; lower ISOHEAP_TASK_STACK%s",
                      iso_size_format(limits.stack_bytes).chars,
                      self->tasks > self->limit
                          ? ", or ISOHEAP_TASKS, as each nested loop takes one more"
                          : "");
        self->limit = self->tasks;
        return NULL;
    }
    struct iso_forall_task *task = (struct iso_forall_task *)stack;
    task->loop = loop;
    task->ahead = NULL;
    loop->tasks++;
    self->tasks++;
    iso_fiber_start(&stack->fiber, run_iterations);
    end_root_wait(self);
    return task;
}

static void unlist(struct loop *loop)
{
    if (loop->is_listed)
        LIST_REMOVE(loop, entry);
    loop->is_listed = false;
}

/* NULL if no task can run. */
static struct iso_forall_task *next_task(struct scheduler *self)
{
    struct iso_forall_task *task = iso_tasks_pop(&self->ready);
    if (ISO_LIKELY(task)) {
        const char *ahead = (const char *)task->ahead;
        size_t depth = (size_t)((char *)task - (char *)task->stack.fiber.stack_pointer);
        for (size_t at = 0;
             ahead && at < iso_min(depth + 3 * ISO_CACHE_LINE, PREFETCHED_LINES * ISO_CACHE_LINE);
             at += ISO_CACHE_LINE)
            __builtin_prefetch(ahead + ISO_CACHE_LINE - at, 1);
        return task;
    }
    for (struct loop *loop; self->tasks < self->limit && (loop = LIST_FIRST(&self->loops));
         unlist(loop))
        if (loop->next < loop->wanted.count)
            return start_task(self, loop);
    return NULL;
}

static struct iso_forall_task *next_or_root(struct scheduler *self)
{
    struct iso_forall_task *task = self->unsent > self->limit / GROUPS ? NULL : next_task(self);
    return task ? task : &self->root;
}

static inline void restore_modes(const femode_t *modes)
{
    femode_t current = *modes;
    fegetmode(&current);
    if (ISO_UNLIKELY(memcmp(&current, modes, sizeof current) != 0))
        fesetmode(modes);
}

/* What the C library, C++ and this library keep for a thread belongs to the task. */
static inline void switch_to(struct scheduler *self, struct iso_forall_task *next)
{
    struct iso_forall_task *task = self->current;
    bool (*callback)(void) = iso_wait_callback;
    size_t handled = iso_am_handled_here;
    uint64_t call_path = iso_call_path;
    int error = *self->error;
    struct exceptions exceptions = self->exceptions ? *self->exceptions : (struct exceptions){0};
    femode_t modes = {0};
    fegetmode(&modes);
    task->routine = iso_routine;
    task->caller = iso_caller;
    if (ISO_UNLIKELY(self->note_pause))
        self->note_pause(true);
    iso_wait_callback = NULL;
    self->current = next;

    iso_fiber_switch(&task->stack.fiber, &next->stack.fiber, false);

    iso_forall_task = task == &self->root ? NULL : task;
    isoheap_atomics_left = task == &self->root ? 0 : ATOMICS_PER_TURN;
    iso_wait_callback = callback;
    iso_am_handled_here = handled;
    iso_routine = task->routine;
    iso_caller = task->caller;
    iso_call_path = call_path;
    if (ISO_UNLIKELY(self->note_pause))
        self->note_pause(false);
    if (self->exceptions)
        *self->exceptions = exceptions;
    *self->error = error;
    restore_modes(&modes);
}

static void run_iterations(void)
{
    struct scheduler *self = scheduler;
    struct iso_forall_task *task = iso_forall_task = self->current;
    struct loop *loop = task->loop;
    void (*body)(size_t, void *) = loop->wanted.body;
    void *arg = loop->wanted.arg;
    iso_call_path = loop->call_path;
    restore_modes(&loop->modes);
    if (self->exceptions)
        *self->exceptions = (struct exceptions){0};
    while (loop->next < loop->wanted.count) {
        isoheap_atomics_left = ATOMICS_PER_TURN;
        body(loop->next++, arg);
    }
    self->tasks--;
    if (--loop->tasks == 0 && loop->parent != &self->root)
        iso_tasks_push(&self->ready, loop->parent);
    struct iso_forall_task *next = self->current = next_or_root(self);
    task->stack.next = self->ended; /* only now, or it could be started on while it is in use */
    self->ended = &task->stack;
    iso_fiber_switch(&task->stack.fiber, &next->stack.fiber, true);
}

static void run_root(struct scheduler *self, struct iso_forall_task *first)
{
    for (struct iso_forall_task *task = first;; task = next_task(self)) {
        if (task) {
            iso_backoff_pause(&self->wait.backoff);
            switch_to(self, task);
            iso_backoff_resume(&self->wait.backoff);
        }
        if (self->tasks == 0)
            break;
        bool has_sent = self->unsent > 0;
        self->unsent = 0;
        self->sendings++;
        self->wait.flushed = false;
        if (has_sent) /* others may be able to run */
            iso_wait_drive(&self->wait);
        else
            iso_wait_step(&self->wait);
        if (iso_sleepers_wake(&self->sleepers, &self->ready))
            end_root_wait(self);
        self->wait.is_for_transport = iso_sleepers_any(&self->sleepers);
        for (unsigned i = 0; i < TURNS_PER_POLL && self->turns.first; i++)
            iso_tasks_push(&self->ready, iso_tasks_pop(&self->turns));
    }
    end_root_wait(self);
}

/* Every loop gets one task, beyond the limit if need be, or its parent could wait for ever. */
static struct iso_forall_task *begin_loop(struct scheduler *self, struct loop *loop)
{
    loop->parent = self->current;
    fegetmode(&loop->modes);
    loop->is_listed = true;
    LIST_INSERT_HEAD(&self->loops, loop, entry);
    return start_task(self, loop);
}

/* No iteration may run among the exit handlers of one that has called exit. */
static void hold_for_good(void *unused)
{
    (void)unused;
    iso_forall_hold();
}

static __attribute__((noinline)) void run_outermost(struct loop *loop)
{
    static ISO_THREAD_LOCAL bool watches_exit;
    if (!watches_exit)
        watches_exit = iso_at_thread_exit(hold_for_good, NULL, &limits) == 0;
    struct scheduler self = {
        .current = &self.root,
        .limit = (unsigned)iso_min(limits.tasks, iso_stacks_begin_use()),
        .note_pause = loop->wanted.note_pause,
        .error = &errno,
        .exceptions = __cxa_get_globals ? __cxa_get_globals() : NULL,
        .openmp_level = omp_get_level ? omp_get_level() : 0,
        .wait = {describe, &self},
    };
    scheduler = &self;
    run_root(&self, begin_loop(&self, loop));
    unlist(loop);
    scheduler = NULL;
    iso_sleepers_free(&self.sleepers);
    iso_stacks_end_use(self.ended);
}

/* The innermost loop that runs on the caller's stack, as it may not switch. */
static ISO_THREAD_LOCAL struct loop *plain_loop;

static void run_plainly(struct loop *loop)
{
    struct loop *outer = plain_loop;
    unsigned routine = iso_routine;
    const void *caller = iso_caller;
    struct iso_forall_task *task = iso_forall_hold();
    plain_loop = loop;
    if (loop->wanted.note_pause)
        loop->wanted.note_pause(true);
    while (loop->next < loop->wanted.count)
        loop->wanted.body(loop->next++, loop->wanted.arg);
    plain_loop = outer;
    iso_forall_release(task);
    iso_routine = routine;
    iso_caller = caller;
    if (loop->wanted.note_pause)
        loop->wanted.note_pause(false);
}

void iso_forall(const struct iso_forall_loop *wanted)
{
    struct loop loop = {*wanted, iso_call_path};
    if (wanted->count == 0)
        return;
    if (iso_forall_may_switch()) {
        switch_to(scheduler, begin_loop(scheduler, &loop));
        unlist(&loop);
        if (++scheduler->inner_loops % ATOMICS_PER_TURN == 0) /* the spin may be around them */
            iso_forall_take_turns(NULL);
    } else if (scheduler || iso_am_in_handler) {
        run_plainly(&loop);
    } else {
        run_outermost(&loop);
    }
}

void iso_forall_stop(void)
{
    struct loop *loop = iso_forall_task ? iso_forall_task->loop : plain_loop;
    if (loop)
        loop->next = loop->wanted.count;
}

bool iso_forall_is_within(uintptr_t task)
{
    const struct iso_forall_task *each = iso_forall_task;
    while (each != &scheduler->root && (uintptr_t)each != task)
        each = each->loop->parent;
    return each != &scheduler->root;
}

void iso_forall_sleep(const struct iso_ticket *ticket)
{
    struct scheduler *self = scheduler;
    struct iso_forall_task *task = self->current;
    iso_sleepers_add(&self->sleepers, task, ticket);

    struct iso_forall_task **earlier = &self->recent[self->unsent++ % LOOK_AHEAD];
    if (*earlier)
        (*earlier)->ahead = task;
    *earlier = task;
    switch_to(self, next_or_root(self));
}

void iso_forall_sleep_until_sent(void)
{
    iso_forall_sleep(&(struct iso_ticket){&scheduler->sendings, scheduler->sendings + 1});
}

void iso_forall_take_turns(const struct iso_wait *wait)
{
    struct scheduler *self = scheduler;
    if (iso_forall_is_in_own_region())
        return;
    if (ISO_UNLIKELY(self->wait.reported_at) && wait && !self->traced) {
        self->traced = self->current;
        iso_callers_take(iso_caller, &self->trace);
    }
    self->current->ticket.counter = NULL;
    self->current->wait = wait;
    iso_tasks_push(&self->turns, self->current);
    switch_to(self, next_or_root(self));
    if (!wait)
        end_root_wait(self);
}

void iso_forall_end_turns(void)
{
    end_root_wait(scheduler);
}

void iso_forall_explain_fault(const void *address, uintptr_t stack_pointer, struct iso_text *text)
{
    const struct scheduler *self = scheduler;
    if (self && self->current != &self->root &&
        iso_stack_is_overflowed_at(&self->current->stack, address, stack_pointer))
        iso_text_add(text,
                     ": the body of shmemx_forall has overflowed its stack of %zu KiB; raise "
                     "ISOHEAP_TASK_STACK, or keep large arrays elsewhere",
                     limits.stack_bytes / ISO_KIB);
}
