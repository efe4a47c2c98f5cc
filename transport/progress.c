/* The progress thread. */
#include <sched.h>

#include "base/annotate.h"
#include "base/backoff.h"
#include "base/os.h"
#include "transport/engine.h"

static void lock_first(struct iso_engine *engine)
{
    if (iso_engine_try_lock(engine))
        return;
    /* It sleeps rather than yields: the holder is often the thread that it has just preempted. */
    __atomic_store_n(&engine->is_reserved, true, __ATOMIC_RELAXED);
    for (unsigned spins = 0; !iso_engine_try_lock(engine); spins++) {
        if (spins < 64)
            iso_cpu_relax();
        else
            iso_nap(ISO_US);
    }
    __atomic_store_n(&engine->is_reserved, false, __ATOMIC_RELAXED);
}

static void *run(void *argument)
{
    struct iso_engine *engine = argument;
    engine->place_thread();
    iso_thread_favour_waking();
    iso_annotate_ignore_library_writes(true);
    for (bool timer_ran_out = true, has_slept = false;;) {
        lock_first(engine);
        bool must_stop = engine->thread_must_stop;
        uint64_t events = engine->streams.events;
        engine->streams.counters.of[ISO_COUNT_WAKE_UPS] += has_slept;
        bool may_sleep = must_stop || iso_engine_serve(engine, timer_ran_out);
        bool is_idle = engine->streams.events == events;
        iso_engine_unlock(engine);
        if (must_stop)
            break;
        has_slept = may_sleep;
        timer_ran_out = may_sleep && iso_wakeup_sleep(&engine->wakeup);
        if (!may_sleep && (is_idle || __atomic_load_n(&engine->contenders, __ATOMIC_RELAXED)))
            sched_yield(); /* the link waits for something that has no event, or others for it */
    }
    iso_annotate_ignore_library_writes(false);
    return NULL;
}

iso_status iso_engine_start_thread(struct iso_engine *engine, void (*place_thread)(void))
{
    if (iso_wakeup_open(&engine->wakeup, engine->link->descriptor) != ISO_OK)
        return ISO_FAILED;
    engine->place_thread = place_thread;
    engine->thread_runs = iso_thread_start("net", run, engine, &engine->thread) == ISO_OK;
    if (!engine->thread_runs)
        iso_wakeup_close(&engine->wakeup);
    return engine->thread_runs ? ISO_OK : ISO_FAILED;
}

void iso_engine_stop_thread(struct iso_engine *engine)
{
    if (!engine->thread_runs)
        return;
    iso_engine_lock(engine);
    engine->thread_must_stop = true;
    iso_wakeup_set_timer(&engine->wakeup, 0, 0);
    struct iso_wakeup wakeup = engine->wakeup;
    engine->wakeup.is_open = engine->thread_runs = false; /* so nobody puts the timer off again */
    iso_engine_unlock(engine);
    iso_thread_join(engine->thread);
    iso_wakeup_close(&wakeup);
}
