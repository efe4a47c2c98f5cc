#include "runtime/comm/forall/stacks.h"

#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "base/log.h"
#include "base/os.h"
#include "base/signal_stack.h"

/* A stack and its guard are two mappings, of the 65,530 that Linux allows by default. */
#define MOST_STACKS 16384

/* Of ulimit -v, which the heap and the program need too. */
#define SHARE_OF_ADDRESS_SPACE 16

/* The tools keep megabytes for each, or search them all at every switch. */
#define MOST_UNDER_A_TOOL 64

/* For the library's own calls, which may go on into the launcher's. */
#define LIBRARY_SHARE (64 * ISO_KIB)

/* It costs only address space, and a frame that is longer could step over it. */
#define GUARD ISO_MIB

/* A stack pointer that is further below a stack than this is on another. */
#define LONGEST_FRAME (256 * ISO_MIB)

/* Stacks start at different offsets in their pages, or their tops would share a few cache sets. */
#define OFFSETS 48

static struct {
    pthread_mutex_t lock;
    size_t size; /* of a mapping, guard included */
    struct iso_stack *spare;
    unsigned count;
    unsigned most;
    unsigned users;
    int protection; /* 0 until the first is made */
    pthread_once_t once;
    pthread_key_t key;
    bool has_key;
} stacks = {PTHREAD_MUTEX_INITIALIZER, .once = PTHREAD_ONCE_INIT};

void iso_stacks_open(size_t bytes)
{
    size_t page = iso_page_size();
    /* An odd number of pages, which spreads the tops over the sets of the TLB. */
    stacks.size = (((GUARD + iso_min(bytes, SIZE_MAX / 2) + LIBRARY_SHARE) / page + 2) | 1) * page;
    struct rlimit limit;
    stacks.most = MOST_STACKS;
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        stacks.most =
            (unsigned)iso_min(MOST_STACKS, limit.rlim_cur / SHARE_OF_ADDRESS_SPACE / stacks.size);
    iso_fibers_prepare();
}

static char *mapping_of(const struct iso_stack *stack)
{
    return (char *)stack->fiber.stack - GUARD;
}

/* Valgrind's name for a stack lies in its lowest word. */
static unsigned *valgrind_id(const struct iso_stack *stack)
{
    return (unsigned *)stack->fiber.stack;
}

void iso_stacks_close(void)
{
    while (stacks.spare) {
        struct iso_stack *stack = stacks.spare;
        stacks.spare = stack->next;
        stacks.count--;
        if (iso_under_valgrind())
            VALGRIND_STACK_DEREGISTER(*valgrind_id(stack));
        iso_annotate_usable(stack->fiber.stack, stacks.size - GUARD);
        if (munmap(mapping_of(stack), stacks.size) != 0)
            iso_debug("cannot unmap a task's stack: %m");
    }
}

static void remove_signal_stack(void *memory)
{
    if (iso_signal_stack_remove(memory))
        free(memory);
}

static void create_key(void)
{
    stacks.has_key = pthread_key_create(&stacks.key, remove_signal_stack) == 0;
}

static void provide_signal_stack(void)
{
    pthread_once(&stacks.once, create_key);
    if (!stacks.has_key || !iso_signal_stack_is_missing())
        return;
    void *memory = malloc(ISO_SIGNAL_STACK_SIZE);
    if (!memory || pthread_setspecific(stacks.key, memory) != 0)
        free(memory);
    else if (!iso_signal_stack_install(memory))
        iso_debug("the overflow of a task's stack will have no message: %m");
}

unsigned iso_stacks_begin_use(void)
{
    static ISO_THREAD_LOCAL bool is_prepared;
    if (!is_prepared)
        provide_signal_stack();
    is_prepared = true;
    unsigned users = __atomic_add_fetch(&stacks.users, 1, __ATOMIC_RELAXED);
    return iso_under_valgrind() || iso_under_thread_sanitizer() ? MOST_UNDER_A_TOOL
                                                                : MOST_STACKS / users;
}

void iso_stacks_end_use(struct iso_stack *list)
{
    struct iso_stack **end = &list;
    for (; *end; end = &(*end)->next)
        iso_fiber_finish(&(*end)->fiber);
    __atomic_fetch_sub(&stacks.users, 1, __ATOMIC_RELAXED);
    pthread_mutex_lock(&stacks.lock);
    *end = stacks.spare;
    stacks.spare = list;
    pthread_mutex_unlock(&stacks.lock);
}

/* Fortran's internal procedures and GNU C's nested functions are called through code on the stack.
 */
static int wants_executable_stack(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_GNU_STACK && (object->dlpi_phdr[i].p_flags & PF_X))
            return 1;
    return 0;
}

/* With the lock. */
static struct iso_stack *create(void)
{
    if (!stacks.protection)
        stacks.protection = PROT_READ | PROT_WRITE |
                            (dl_iterate_phdr(wants_executable_stack, NULL) ? PROT_EXEC : 0);
    char *mapping = mmap(NULL, stacks.size, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    char *lowest = mapping + GUARD;
    if (mprotect(lowest, stacks.size - GUARD, stacks.protection) != 0) {
        munmap(mapping, stacks.size);
        return NULL;
    }
    char *top = mapping + stacks.size - ISO_STACK_HEADER -
                (size_t)ISO_CACHE_LINE * (stacks.count++ % OFFSETS);
    struct iso_stack *stack = (struct iso_stack *)top;
    stack->fiber = (struct iso_fiber){.stack = lowest, .stack_size = (size_t)(top - lowest)};
    if (iso_under_valgrind())
        *valgrind_id(stack) = VALGRIND_STACK_REGISTER(lowest, top);
    return stack;
}

struct iso_stack *iso_stack_take(bool needed)
{
    pthread_mutex_lock(&stacks.lock);
    struct iso_stack *stack = stacks.spare;
    if (stack)
        stacks.spare = stack->next;
    else if (needed || stacks.count < stacks.most)
        stack = create();
    pthread_mutex_unlock(&stacks.lock);
    return stack;
}

bool iso_stack_is_overflowed_at(const struct iso_stack *stack, const void *address,
                                uintptr_t stack_pointer)
{
    uintptr_t lowest = (uintptr_t)stack->fiber.stack;
    size_t depth = lowest - stack_pointer < LONGEST_FRAME ? lowest - stack_pointer : 0;
    return lowest - 1 - (uintptr_t)address < depth + GUARD;
}
