#include "runtime/exit/thread_stacks.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <threads.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "base/log.h"
#include "base/next_function.h"

/* The program's own handlers use it too, if they ask for SA_ONSTACK and have none. */
#define STACK_SIZE (128 * ISO_KIB)

/* Lies at the top of the new stack until the thread has begun. */
struct launch {
    void *(*run)(void *);
    thrd_start_t run_c11; /* if that is NULL */
    void *argument;
};

static char *map_stack(void)
{
    void *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    return stack == MAP_FAILED ? NULL : stack;
}

static struct launch *launch_in(char *stack)
{
    return (struct launch *)(stack + STACK_SIZE) - 1;
}

static void install(void *stack)
{
    if (!stack || sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_SIZE}, NULL) != 0)
        iso_debug("a stack overflow will have no backtrace: %m");
}

void iso_thread_stacks_provide(void)
{
    static char *stack;
    stack_t current;
    if (!stack && sigaltstack(NULL, &current) == 0 && (current.ss_flags & SS_DISABLE))
        install(stack = map_stack());
}

/* One that the program has put in its place stays. */
static void remove_stack(char *const *stack)
{
    stack_t current;
    if (sigaltstack(NULL, &current) == 0 &&
        (current.ss_sp != *stack || sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0))
        munmap(*stack, STACK_SIZE);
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
    __typeof__(&pthread_create) next;
    void *found = iso_next_function("pthread_create");
    memcpy((void *)&next, (const void *)&found, sizeof next);
    if (!next)
        return ENOSYS;
    char *stack = prepare((struct launch){run, NULL, argument});
    if (!stack)
        return next(thread, attributes, run, argument);
    int error = next(thread, attributes, begin, stack);
    if (error)
        munmap(stack, STACK_SIZE);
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
    __typeof__(&thrd_create) next;
    void *found = iso_next_function("thrd_create");
    memcpy((void *)&next, (const void *)&found, sizeof next);
    if (!next)
        return thrd_error;
    char *stack = prepare((struct launch){NULL, run, argument});
    int result = stack ? next(thread, begin_c11, stack) : next(thread, run, argument);
    if (stack && result != thrd_success)
        munmap(stack, STACK_SIZE);
    return result;
}
