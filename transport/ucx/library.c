#include "transport/ucx/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/annotate.h"
#include "transport/host.h"
#include "transport/site.h"
#include "transport/ucx/log.h"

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
    return library ? library : dlopen(SONAME, RTLD_NOW);
}

/* UCX reads these as it loads, and only from the environment. */
static iso_status open_politely(void **library)
{
    /* The hooks serve UCX's cache of registrations. They crash ThreadSanitizer, and before 1.15
     * they drop the target of the program's mremap. */
    bool wants_hooks = iso_host_has_rdma_device() && !iso_under_thread_sanitizer() &&
                       UCP_API_VERSION >= UCP_VERSION(1, 15);
    struct iso_site_default defaults[] = {
        {"UCX_ERROR_SIGNALS", "", !iso_site_value("UCX_HANDLE_ERRORS")},
        {"UCX_DEBUG_SIGNO", "0", true},
        {"UCX_MEM_EVENTS", "no", !wants_hooks},
    };
    iso_status status = iso_site_set_defaults(defaults, ISO_COUNT(defaults));
    if (status == ISO_OK && !(*library = open_as_built()))
        status = iso_fail("cannot load UCX (%s); install it on every host", dlerror());
    iso_site_withdraw_defaults(defaults, ISO_COUNT(defaults));
    return status;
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

    /* A process can have only one UCX, and MPI or LD_PRELOAD may have chosen it. */
    void *library = dlopen(SONAME, RTLD_NOW | RTLD_NOLOAD);
    if (!library && open_politely(&library) != ISO_OK)
        return ISO_FAILED;
    for (size_t i = 0; i < ISO_COUNT(entries); i++) {
        void *function = dlsym(library, entries[i].name);
        if (!function)
            return iso_fail("UCX has no %s; install version 1.13 or later", entries[i].name);
        memcpy((char *)&iso_ucx + entries[i].offset, (const void *)&function, sizeof function);
    }
    iso_ucx_log_install();
    loaded = true;
    return ISO_OK;
}

unsigned iso_ucx_version_number(void)
{
    unsigned major;
    unsigned minor;
    unsigned release;
    iso_ucx.ucp_get_version(&major, &minor, &release);
    return major * 1000 + minor;
}
