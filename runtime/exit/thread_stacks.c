#include "runtime/exit/thread_stacks.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <threads.h>

#include "base/annotate.h"
#include "base/log.h"
#include "base/next_function.h"
#include "base/signal_stack.h"

/* Lies at the top of the new stack until the thread has begun. */
struct launch {
    void *(*run)(void *);
    thrd_start_t run_c11; /* if that is NULL */
    void *argument;
};

static char *map_stack(void)
{
    void *stack = mmap(NULL, ISO_SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    return stack == MAP_FAILED ? NULL : stack;
}

static struct launch *launch_in(char *stack)
{
    return (struct launch *)(stack + ISO_SIGNAL_STACK_SIZE) - 1;
}

static void install(void *stack)
{
    if (!stack || !iso_signal_stack_install(stack))
        iso_debug("a stack overflow will have no backtrace: %m");
}

void iso_thread_stacks_provide(void)
{
    static char *stack;
    if (!stack && iso_signal_stack_is_missing())
        install(stack = map_stack());
}

static void remove_stack(char *const *stack)
{
    if (iso_signal_stack_remove(*stack))
        munmap(*stack, ISO_SIGNAL_STACK_SIZE);
}

static void *begin(void *argument)
{
    __attribute__((cleanup(remove_stack))) char *stack = argument;
    struct launch launch = *launch_in(stack);
    install(stack);
    return launch.run ? launch.run(launch.argument)
                      : (void *)(intptr_t)launch.run_c11(launch.argument);
}

/* NULL if the thread is to start as it is. The sanitizers give it a stack themselves, and nothing
 * may run in it before they have. */
static char *prepare(struct launch launch)
{
    char *stack = iso_under_thread_sanitizer() || iso_under_memory_tool() ? NULL : map_stack();
    if (stack)
        *launch_in(stack) = launch;
    return stack;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the header's are reserved */
__attribute__((visibility("default"), weak)) int pthread_create(pthread_t *thread,
                                                                const pthread_attr_t *attributes,
                                                                void *(*run)(void *),
                                                                void *argument)
{
    __auto_type next = (__typeof__(&pthread_create))iso_next_function("pthread_create");
    if (!next)
        return ENOSYS;
    char *stack = prepare((struct launch){run, NULL, argument});
    if (!stack)
        return next(thread, attributes, run, argument);
    int error = next(thread, attributes, begin, stack);
    if (error)
        munmap(stack, ISO_SIGNAL_STACK_SIZE);
    return error;
}

static int begin_c11(void *stack)
{
    return (int)(intptr_t)begin(stack);
}

/* The C library's does not call pthread_create by that name. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"), weak)) int thrd_create(thrd_t *thread, thrd_start_t run,
                                                             void *argument)
{
    __auto_type next = (__typeof__(&thrd_create))iso_next_function("thrd_create");
    if (!next)
        return thrd_error;
    char *stack = prepare((struct launch){NULL, run, argument});
    int result = stack ? next(thread, begin_c11, stack) : next(thread, run, argument);
    if (stack && result != thrd_success)
        munmap(stack, ISO_SIGNAL_STACK_SIZE);
    return result;
}
