#include "heap/raw_fork.h"

#include <errno.h>

#include "base/next_function.h"
#include "heap/children.h"

/* With an older C library, programs must not find the name. */
#if __GLIBC__ > 2 || __GLIBC_MINOR__ >= 34

static pid_t (*next)(void);

/* Ahead of time, as dlsym is not safe in a signal handler. */
__attribute__((constructor(101))) static void find_next(void)
{
    next = (pid_t(*)(void))iso_next_function("_Fork");
}

__attribute__((visibility("default"), weak)) pid_t iso_raw_fork(void)
{
    if (!next) {
        errno = ENOSYS;
        return -1;
    }
    iso_children_before_fork();
    pid_t child = next();
    if (child == 0)
        iso_children_in_child();
    else
        iso_children_in_parent();
    return child;
}

#endif
