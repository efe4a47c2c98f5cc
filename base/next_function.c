#include "base/next_function.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stddef.h>

void *iso_next_function(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
    if (found)
        return found;
    /* The C library comes first if only a library of the program's names this one. */
    void *c_library = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    return c_library ? dlsym(c_library, name) : NULL;
}
