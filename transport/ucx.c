#include "transport/ucx.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/annotate.h"

#define SONAME "libucp.so.0"

struct iso_ucx iso_ucx;

/* The UCX that the library was built against comes before LD_LIBRARY_PATH, which some launchers set
 * on remote hosts only. Each part is loaded before those that need it, for the same reason.
 * Names are bound at once, as doing so at exit trips Valgrind. */
static void *open_as_built(void)
{
    static const char *const parts[] = {"libucm.so.0", "libucs.so.0", "libuct.so.0", SONAME};
    void *library = NULL;
    for (size_t i = 0; i < ISO_COUNT(parts); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", ISO_UCX_FOLDER, parts[i]);
        library = dlopen(path, RTLD_NOW);
    }
    return library;
}

static void *open_library(void)
{
    /* A process can have only one UCX, and MPI or LD_PRELOAD may have chosen it. */
    void *library = dlopen(SONAME, RTLD_NOW | RTLD_NOLOAD);
    if (library)
        return library;
    /* UCX's patched madvise crashes ThreadSanitizer whenever a thread ends. */
    if (iso_under_thread_sanitizer() && setenv("UCX_MEM_EVENTS", "no", 0) != 0)
        return NULL;
    library = open_as_built();
    return library ? library : dlopen(SONAME, RTLD_NOW);
}

#define ENTRY(name) {#name, offsetof(struct iso_ucx, name)},

iso_status iso_ucx_load(void)
{
    static const struct {
        const char *name;
        size_t offset;
    } entries[] = {ISO_UCX_FUNCTIONS(ENTRY)};
    static bool loaded;
    if (loaded)
        return ISO_OK;

    void *library = open_library();
    if (!library)
        return iso_fail("cannot load UCX (%s); install it on every host", dlerror());
    for (size_t i = 0; i < ISO_COUNT(entries); i++) {
        void *function = dlsym(library, entries[i].name);
        if (!function)
            return iso_fail("UCX has no %s; install version 1.13 or later", entries[i].name);
        memcpy((char *)&iso_ucx + entries[i].offset, (const void *)&function, sizeof function);
    }
    loaded = true;
    return ISO_OK;
}
