#include "runtime/coll/tasks.h"

#include <fenv.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/callers.h"
#include "base/routine.h"
#include "runtime/coll/journal.h"
#include "runtime/comm/wait.h"

/* A step with more data is left to the thread, as the starting call must not block. */
#define LONG_BYTES (16 * ISO_KIB)

#define HANDLE_LIMIT ((uintptr_t)1 << 24)

/* Nothing wakes the thread when a step becomes ready, as that is only a store. So it naps, for an
 * eighth of the time since anything happened. It goes on for a while without tasks, so that a loop
 * of short ones need not wake it. */
#define SHORTEST_NAP (20 * ISO_US)
#define LONGEST_NAP ISO_MS
#define NAPPING_TIME (100 * ISO_MS)

struct iso_task {
    struct iso_operands call;
    struct iso_plan plan;
    uint64_t world_call; /* as in iso_wait */
    void *note;
    struct iso_callers callers; /* of its start */
    femode_t modes;             /* likewise, as any thread may do its arithmetic */
    shmemx_req_h handle;

    TAILQ_ENTRY(iso_task) entry; /* while it is its team's oldest */
    struct iso_task *successor;  /* in its team */
    size_t steps_done;           /* written only by the thread that has claimed it */
    bool is_claimed;
    bool is_finished; /* read without the lock */
};

/* The lock guards all of this, and the tasks' links. It is not held during a step. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    TAILQ_HEAD(, iso_task) oldest; /* of each team that has any unfinished */
    struct iso_context *context;
    unsigned waiters; /* threads of the program that are advancing tasks */
} tasks;

static struct {
    struct entry {
        struct iso_task *task;
        size_t next_free;
    } * entries; /* the first is never used */
    size_t size;
    size_t first_free;
} handles;

static uintptr_t generation; /* outlives a finalize */

static struct {
    void (*place)(void);
    pthread_t id;
    bool runs;
    bool is_asleep; /* rather than napping */
    bool must_stop;
    uint32_t wake_ups;
} thread;

static bool may_take(const struct iso_step *step, size_t longest)
{
    return step->bytes <= longest && iso_step_is_ready(step);
}

static const struct iso_step *next_step(const struct iso_task *task)
{
    return &task->plan.steps[task->steps_done];
}

/* Returns false if the thread has them already. A flag left standing could spring a trap. */
static bool adopt_modes(const femode_t *modes, fenv_t *own)
{
    femode_t current = {0};
    fegetmode(&current);
    if (memcmp(&current, modes, sizeof current) == 0)
        return false;
    fegetenv(own);
    feclearexcept(FE_ALL_EXCEPT);
    fesetmode(modes);
    return true;
}

/* Drops the lock meanwhile. Messages name the call that started the task. */
static void take_steps(struct iso_task *task, size_t longest)
{
    unsigned routine = iso_routine;
    size_t done = task->steps_done;
    task->is_claimed = true;
    pthread_mutex_unlock(&lock);
    iso_routine = task->call.tag.routine;
    iso_borrowed_callers = &task->callers;
    fenv_t own;
    bool has_adopted = adopt_modes(&task->modes, &own);
    for (; done < task->plan.count && may_take(&task->plan.steps[done], longest); done++)
        if (task->plan.steps[done].act)
            task->plan.steps[done].act(&task->call, &task->plan.steps[done]);
    if (has_adopted)
        fesetenv(&own);
    iso_routine = routine;
    iso_borrowed_callers = NULL;
    pthread_mutex_lock(&lock);
    task->steps_done = done;
    task->is_claimed = false;
}

/* Returns the task that follows it in the list. */
static struct iso_task *finish(struct iso_task *task)
{
    if (task->successor)
        TAILQ_INSERT_AFTER(&tasks.oldest, task, task->successor, entry);
    else
        __atomic_store_n(&task->call.team->newest_task, NULL, __ATOMIC_RELEASE);
    struct iso_task *next = TAILQ_NEXT(task, entry);
    TAILQ_REMOVE(&tasks.oldest, task, entry);
    __atomic_store_n(&task->is_finished, true, __ATOMIC_RELEASE);
    return next;
}

/* With the lock. Takes the steps that are ready, up to that many bytes each, and returns whether
 * there were any. */
static bool advance(size_t longest)
{
    bool has_moved = false;
    for (struct iso_task *task = TAILQ_FIRST(&tasks.oldest); task;) {
        if (!task->is_claimed && may_take(next_step(task), longest)) {
            take_steps(task, longest);
            has_moved = true;
        }
        task = task->steps_done == task->plan.count ? finish(task) : TAILQ_NEXT(task, entry);
    }
    return has_moved;
}

/* With the lock, which it drops meanwhile. */
static void audit(void)
{
    for (struct iso_task *task = TAILQ_FIRST(&tasks.oldest); task; task = TAILQ_NEXT(task, entry)) {
        if (task->is_claimed || !next_step(task)->is_unconfirmed)
            continue;
        task->is_claimed = true;
        pthread_mutex_unlock(&lock);
        iso_borrowed_callers = &task->callers;
        iso_journal_audit(task->call.team, next_step(task)->pe);
        iso_borrowed_callers = NULL;
        pthread_mutex_lock(&lock);
        task->is_claimed = false;
    }
}

static void *run(void *unused)
{
    thread.place();
    iso_thread_favour_waking();
    uint64_t active_at = iso_now();
    uint64_t audit_after = ISO_AUDIT_EVERY;
    pthread_mutex_lock(&lock);
    for (uint32_t seen = thread.wake_ups; !thread.must_stop;) {
        bool was_woken = seen != thread.wake_ups;
        seen = thread.wake_ups;
        if ((tasks.waiters == 0 && advance(SIZE_MAX)) || was_woken) {
            active_at = iso_now();
            audit_after = ISO_AUDIT_EVERY;
        }
        uint64_t idle = iso_now() - active_at;
        if (idle >= audit_after) {
            audit();
            audit_after = idle + iso_min(idle, 2 * ISO_SECOND);
        }
        thread.is_asleep = TAILQ_EMPTY(&tasks.oldest) && idle >= NAPPING_TIME;
        uint64_t nap =
            thread.is_asleep ? ISO_FOREVER : iso_min(iso_max(idle / 8, SHORTEST_NAP), LONGEST_NAP);
        pthread_mutex_unlock(&lock);
        iso_futex_wait(&thread.wake_ups, seen, nap);
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

static void start_thread(void)
{
    /* The other members have started the collective, so this one cannot just refuse. */
    if (iso_thread_start("coll", run, NULL, &thread.id) != ISO_OK)
        iso_fatal("non-blocking collectives need a thread to advance them: %s", iso_failure());
    thread.runs = true;
}

/* Gives up the lock. */
static void wake_thread(void)
{
    thread.is_asleep = false;
    __atomic_store_n(&thread.wake_ups, thread.wake_ups + 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&lock);
    iso_futex_wake(&thread.wake_ups);
}

void iso_tasks_open(void (*place_thread)(void))
{
    TAILQ_INIT(&tasks.oldest);
    thread.place = place_thread;
}

void iso_tasks_close(void)
{
    if (thread.runs) {
        pthread_mutex_lock(&lock);
        thread.must_stop = true;
        wake_thread();
        iso_thread_join(thread.id);
    }
    free(handles.entries);
    memset(&handles, 0, sizeof handles);
    memset(&thread, 0, sizeof thread);
    tasks.context = NULL;
}

static void grow_handles(void)
{
    size_t size = iso_max(2 * handles.size, 16);
    struct entry *entries =
        size <= HANDLE_LIMIT ? realloc(handles.entries, size * sizeof *entries) : NULL;
    if (!entries)
        iso_fatal("there is no room for more than %zu requests; finish some with shmemx_req_wait",
                  handles.size - (handles.size > 0));
    for (size_t index = handles.size; index < size; index++)
        entries[index] = (struct entry){NULL, (index + 1) % size};
    handles.first_free = iso_max(handles.size, 1);
    handles.entries = entries;
    handles.size = size;
}

static void assign_handle(struct iso_task *task)
{
    if (handles.first_free == 0)
        grow_handles();
    size_t index = handles.first_free;
    handles.first_free = handles.entries[index].next_free;
    handles.entries[index].task = task;
    task->call.team->requests++;
    task->handle = (shmemx_req_h)(++generation * HANDLE_LIMIT + index);
}

/* Tasks have a context of their own, if there is room, so that the thread never takes the program's
 * lane from it, and neither waits for the other's traffic. */
static struct iso_context *shared_context(void)
{
    if (!iso_facts->networked)
        return iso_default_context();
    pthread_mutex_lock(&lock);
    if (!tasks.context)
        tasks.context =
            iso_context_find(iso_context_create(SHMEM_TEAM_WORLD, &iso_world()->members, 0));
    struct iso_context *context = tasks.context;
    pthread_mutex_unlock(&lock);
    return context ? context : iso_default_context();
}

struct iso_task *iso_task_create(struct iso_operands *call, void *note)
{
    struct iso_task *task = iso_scratch(sizeof *task);
    *task = (struct iso_task){.plan.context = shared_context(),
                              .world_call = call->team == iso_world() ? call->team->calls + 1 : 0,
                              .note = note,
                              .callers = {{iso_caller}}};
    if (isoheap_fast.n_pes == 0) /* a tool is watching, so the time for unwinding is no object */
        iso_callers_take(iso_caller, &task->callers);
    fegetmode(&task->modes);
    call->plan = &task->plan;
    return task;
}

static bool has_long_step(const struct iso_task *task)
{
    for (size_t i = 0; i < task->plan.count; i++)
        if (task->plan.steps[i].bytes > LONG_BYTES)
            return true;
    return false;
}

shmemx_req_h iso_task_start(struct iso_task *task, const struct iso_operands *call)
{
    ISO_ASSERT(call->plan == &task->plan && task->plan.count > 0);
    struct iso_team *team = call->team;
    task->call = *call;
    pthread_mutex_lock(&lock);
    assign_handle(task);
    if (team->newest_task)
        team->newest_task->successor = task;
    else
        TAILQ_INSERT_TAIL(&tasks.oldest, task, entry);
    __atomic_store_n(&team->newest_task, task, __ATOMIC_RELAXED);
    advance(LONG_BYTES);
    if (!task->is_finished && !thread.runs)
        start_thread();
    if (!task->is_finished && (thread.is_asleep || has_long_step(task)))
        wake_thread();
    else
        pthread_mutex_unlock(&lock);
    return task->handle;
}

struct iso_task *iso_task_find(shmemx_req_h handle)
{
    size_t index = (uintptr_t)handle % HANDLE_LIMIT;
    pthread_mutex_lock(&lock);
    struct iso_task *task = index < handles.size ? handles.entries[index].task : NULL;
    if (task && task->handle != handle)
        task = NULL;
    pthread_mutex_unlock(&lock);
    return task;
}

void *iso_task_note(const struct iso_task *task)
{
    return task->note;
}

static void describe(const void *team, struct iso_wait_details *details)
{
    int pe = -1;
    pthread_mutex_lock(&lock);
    for (struct iso_task *task = TAILQ_FIRST(&tasks.oldest); task; task = TAILQ_NEXT(task, entry))
        if (task->call.team == team && next_step(task)->counter)
            pe = next_step(task)->pe;
    pthread_mutex_unlock(&lock);
    iso_describe_awaited(details->text, sizeof details->text, team, pe);
}

/* For one task, or with NULL for all of the team's. */
static void wait_for(const struct iso_team *team, const struct iso_task *task)
{
    struct iso_wait wait = {describe, team, .flushed = false};
    pthread_mutex_lock(&lock);
    tasks.waiters++;
    for (;;) {
        if (advance(SIZE_MAX))
            iso_backoff_reset(&wait.backoff);
        const struct iso_task *last = task ? task : team->newest_task;
        if (!last || last->is_finished)
            break;
        wait.world_call = last->world_call;
        pthread_mutex_unlock(&lock);
        iso_wait_step(&wait);
        pthread_mutex_lock(&lock);
    }
    tasks.waiters--;
    pthread_mutex_unlock(&lock);
    iso_wait_end(&wait);
}

void iso_team_finish_tasks(const struct iso_team *team)
{
    wait_for(team, NULL);
}

static bool is_finished(const struct iso_task *task)
{
    return __atomic_load_n(&task->is_finished, __ATOMIC_ACQUIRE);
}

bool iso_task_advance(struct iso_task *task, bool block)
{
    if (is_finished(task))
        return true;
    if (block) {
        wait_for(task->call.team, task);
        return true;
    }
    iso_wait_poll();
    pthread_mutex_lock(&lock);
    advance(SIZE_MAX);
    pthread_mutex_unlock(&lock);
    return is_finished(task);
}

void iso_task_destroy(struct iso_task *task)
{
    ISO_ASSERT(is_finished(task));
    size_t index = (uintptr_t)task->handle % HANDLE_LIMIT;
    pthread_mutex_lock(&lock);
    handles.entries[index] = (struct entry){NULL, handles.first_free};
    handles.first_free = index;
    task->call.team->requests--;
    pthread_mutex_unlock(&lock);
    iso_plan_free(&task->plan);
    free(task->note);
    free(task);
}

void iso_tasks_require_none(const struct iso_team *team)
{
    size_t count = 0;
    unsigned routine = ISO_ROUTINE_NONE;
    pthread_mutex_lock(&lock);
    /* The table never shrinks, so a team that has none must not have to search it. */
    size_t end = team && team->requests == 0 ? 0 : handles.size;
    for (size_t index = 0; index < end; index++) {
        const struct iso_task *task = handles.entries[index].task;
        if (task && (!team || task->call.team == team) && count++ == 0)
            routine = task->call.tag.routine;
    }
    pthread_mutex_unlock(&lock);
    if (count > 0)
        iso_fatal("%s %zu outstanding request%s from %s; first finish each with shmemx_req_wait, "
                  "or with shmemx_req_test until it returns 0",
                  team ? "the team has" : "this PE has", count, count > 1 ? "s, one of them" : ",",
                  iso_routine_name(routine));
}
