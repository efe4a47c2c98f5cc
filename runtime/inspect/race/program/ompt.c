/* OpenMP as clang compiles it. Its runtime reports synchronisation through OMPT, the standard's
 * interface for tools. gcc has no header for that, so the few parts in use are declared here. */
#include <stdbool.h>
#include <unistd.h>

#include "runtime/inspect/race/program/next.h"

enum {
    PARALLEL_BEGIN = 3,
    PARALLEL_END = 4,
    TASK_CREATE = 5,
    TASK_SCHEDULE = 6,
    IMPLICIT_TASK = 7,
    MUTEX_RELEASED = 17,
    SYNC_REGION = 23,
    MUTEX_ACQUIRED = 27,
    REDUCTION = 31,
};

enum {
    SCOPE_BEGIN = 1,
    TASK_WAIT = 5,
    TASK_GROUP = 6,
};

/* A region has a number, from which its objects are counted. */
enum {
    START,
    TASKS,
    DEPENDENCES,
    BARRIERS, /* two in turn, so that a slow thread learns nothing of the next */
    OBJECTS = 8
};

/* The word that the runtime keeps for the tool with each region and task. */
union data {
    uint64_t value;
    struct {
        uint64_t region : 40;
        uint64_t barriers : 1;
        uint64_t is_explicit : 1;
        uint64_t has_dependences : 1;
    };
};

static uintptr_t object_of(const union data *data, unsigned which)
{
    return (uintptr_t)1 << 59 | ((uintptr_t)data->region * OBJECTS + which);
}

static void begin_region(union data *parent, const void *frame, union data *region)
{
    static uint64_t regions;
    (void)parent, (void)frame;
    *region = (union data){.region = __atomic_add_fetch(&regions, 1, __ATOMIC_RELAXED)};
    isoheap_race_create_thread(NULL);
    isoheap_race_release(object_of(region, START));
}

static void end_region(union data *region)
{
    for (unsigned which = TASKS; which < BARRIERS + 2; which++)
        isoheap_race_acquire(object_of(region, which));
}

static void mark_implicit_task(int scope, union data *region, union data *task)
{
    if (scope != SCOPE_BEGIN)
        return;
    *task = (union data){.region = region ? region->region : 0};
    isoheap_race_acquire(object_of(task, START));
}

static void mark_sync(int kind, int scope, union data *region, union data *task)
{
    (void)region;
    bool is_barrier = kind != TASK_WAIT && kind != TASK_GROUP;
    if (scope == SCOPE_BEGIN && is_barrier)
        isoheap_race_release(object_of(task, BARRIERS + task->barriers));
    if (scope == SCOPE_BEGIN)
        return;
    if (is_barrier)
        isoheap_race_acquire(object_of(task, BARRIERS + task->barriers++));
    isoheap_race_acquire(object_of(task, TASKS));
}

/* A reduction combines the threads' variables inside a barrier. */
static void mark_reduction(int kind, int scope, union data *region, union data *task)
{
    (void)kind, (void)region;
    (scope == SCOPE_BEGIN ? isoheap_race_acquire
                          : isoheap_race_release)(object_of(task, BARRIERS + task->barriers));
}

static void create_task(union data *parent, const void *frame, union data *task, int flags,
                        int has_dependences)
{
    (void)frame, (void)flags;
    *task = (union data){.region = parent ? parent->region : 0,
                         .is_explicit = true,
                         .has_dependences = has_dependences != 0};
    release(task);
}

/* Any task with dependences is taken to depend on all that have run. */
static void switch_task(union data *prior, int status, union data *next)
{
    (void)status;
    if (prior && prior->is_explicit) {
        release(prior); /* another thread may go on with it */
        isoheap_race_release(object_of(prior, TASKS));
        if (prior->has_dependences)
            isoheap_race_release(object_of(prior, DEPENDENCES));
    }
    if (next && next->is_explicit) {
        acquire(next);
        if (next->has_dependences)
            isoheap_race_acquire(object_of(next, DEPENDENCES));
    }
}

/* A release is reported only once another thread may have the lock, so that one waits for it. */
static bool is_held[1024];

static bool *flag_of(uint64_t lock)
{
    return &is_held[lock / 8 % sizeof is_held];
}

static _Thread_local unsigned held_here;

static void acquire_mutex(int kind, uint64_t lock)
{
    (void)kind;
    for (int spins = 0;
         held_here == 0 && spins < 1000 && __atomic_load_n(flag_of(lock), __ATOMIC_ACQUIRE);
         spins++)
        usleep(50);
    __atomic_store_n(flag_of(lock), true, __ATOMIC_RELAXED);
    held_here++;
    isoheap_race_acquire(lock);
}

static void release_mutex(int kind, uint64_t lock)
{
    (void)kind;
    isoheap_race_release(lock);
    held_here--;
    __atomic_store_n(flag_of(lock), false, __ATOMIC_RELEASE);
}

typedef void callback(void);

/* The callbacks take only the first of the arguments that they are given. */
static int initialize(callback *(*look_up)(const char *name), int device, union data *data)
{
    (void)device, (void)data;
    int (*set)(int event, callback *function) = (__typeof__(set))look_up("ompt_set_callback");
    set(PARALLEL_BEGIN, (callback *)begin_region);
    set(PARALLEL_END, (callback *)end_region);
    set(TASK_CREATE, (callback *)create_task);
    set(TASK_SCHEDULE, (callback *)switch_task);
    set(IMPLICIT_TASK, (callback *)mark_implicit_task);
    set(MUTEX_RELEASED, (callback *)release_mutex);
    set(SYNC_REGION, (callback *)mark_sync);
    set(MUTEX_ACQUIRED, (callback *)acquire_mutex);
    set(REDUCTION, (callback *)mark_reduction);
    return true;
}

static void finalize(union data *data)
{
    (void)data;
}

struct tool {
    __typeof__(&initialize) initialize;
    __typeof__(&finalize) finalize;
    union data data;
};

struct tool *ompt_start_tool(unsigned version, const char *runtime)
{
    static struct tool tool = {initialize, finalize};
    (void)version, (void)runtime;
    return &tool;
}
