/* What a program tells ThreadSanitizer itself, when it sees that it is built for that. Arguments
 * that are not needed are not declared. */
#include "runtime/inspect/race/program/next.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the toolchain's names */

void __tsan_acquire(void *object)
{
    acquire(object);
}

void __tsan_release(void *object)
{
    release(object);
}

void AnnotateHappensAfter(const char *file, int line, void *object)
{
    (void)file, (void)line;
    acquire(object);
}

void AnnotateHappensBefore(const char *file, int line, void *object)
{
    (void)file, (void)line;
    release(object);
}

static void nothing(void)
{
}

#define AS(model, name) __typeof__(model)(name) __attribute__((alias(#model)))

AS(__tsan_acquire, __tsan_mutex_post_lock);
AS(AnnotateHappensAfter, AnnotateRWLockAcquired);
AS(AnnotateHappensAfter, WTFAnnotateHappensAfter);
AS(AnnotateHappensBefore, AnnotateRWLockReleased);
AS(AnnotateHappensBefore, WTFAnnotateHappensBefore);

int __tsan_mutex_pre_unlock(void *mutex)
{
    release(mutex);
    return 0;
}

AS(nothing, __tsan_mutex_create);
AS(nothing, __tsan_mutex_destroy);
AS(nothing, __tsan_mutex_pre_lock);
AS(nothing, __tsan_mutex_post_unlock);
AS(nothing, __tsan_mutex_pre_signal);
AS(nothing, __tsan_mutex_post_signal);
AS(nothing, __tsan_mutex_pre_divert);
AS(nothing, __tsan_mutex_post_divert);
AS(nothing, __tsan_ignore_thread_begin);
AS(nothing, __tsan_ignore_thread_end);
AS(nothing, __tsan_flush_memory);
AS(nothing, __tsan_external_register_header);
AS(nothing, __tsan_external_assign_tag);
AS(nothing, __tsan_external_read);
AS(nothing, __tsan_external_write);
AS(nothing, __tsan_destroy_fiber);
AS(nothing, __tsan_switch_to_fiber);
AS(nothing, __tsan_set_fiber_name);
AS(nothing, AnnotateRWLockCreate);
AS(nothing, AnnotateRWLockCreateStatic);
AS(nothing, AnnotateRWLockDestroy);
AS(nothing, AnnotateBenignRace);
AS(nothing, AnnotateBenignRaceSized);
AS(nothing, AnnotateIgnoreReadsBegin);
AS(nothing, AnnotateIgnoreReadsEnd);
AS(nothing, AnnotateIgnoreWritesBegin);
AS(nothing, AnnotateIgnoreWritesEnd);
AS(nothing, AnnotateIgnoreSyncBegin);
AS(nothing, AnnotateIgnoreSyncEnd);
AS(nothing, AnnotateNewMemory);
AS(nothing, AnnotateThreadName);

/* A fiber counts as the thread that runs it, so any handle will do. */
static void *any_handle(void)
{
    static char handle;
    return &handle;
}

AS(any_handle, __tsan_external_register_tag);
AS(any_handle, __tsan_get_current_fiber);
AS(any_handle, __tsan_create_fiber);

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
