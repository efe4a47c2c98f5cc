#include "transport/ofi/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "transport/site.h"

#define SONAME "libfabric.so.1"

struct iso_ofi iso_ofi;

static void *open_in(const char *folders)
{
    void *library = NULL;
    for (; !library && *(folders += strspn(folders, ":")); folders += strcspn(folders, ":")) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/" SONAME, (int)strcspn(folders, ":"), folders);
        library = dlopen(path, RTLD_NOW);
    }
    return library;
}

/* A site's module names the libfabric that drives its cards, and the loader would put this
 * library's own RPATH before that. */
static void *open_library(void)
{
    const char *folders = secure_getenv("LD_LIBRARY_PATH");
    void *library = dlopen(SONAME, RTLD_NOW | RTLD_NOLOAD); /* as by MPI */
    if (!library && folders)
        library = open_in(folders);
    if (!library)
        library = open_in(ISO_OFI_FOLDER);
    return library ? library : dlopen(SONAME, RTLD_NOW);
}

static iso_status open_politely(void **library)
{
    /* The libraries of two providers take the program's signals as they load. */
    struct iso_site_default defaults[] = {{"IPATH_NO_BACKTRACE", "1", true},
                                          {"HFI_NO_BACKTRACE", "1", true}};
    iso_status status = iso_site_set_defaults(defaults, ISO_COUNT(defaults));
    if (status == ISO_OK && !(*library = open_library()))
        status = iso_fail("cannot load libfabric (%s); install it on every host", dlerror());
    iso_site_withdraw_defaults(defaults, ISO_COUNT(defaults));
    return status;
}

iso_status iso_ofi_load(void)
{
    static const struct {
        const char *name;
        void *slot;
    } entries[] = {
        {"fi_version", (void *)&iso_ofi.version}, {"fi_getinfo", (void *)&iso_ofi.getinfo},
        {"fi_dupinfo", (void *)&iso_ofi.dupinfo}, {"fi_freeinfo", (void *)&iso_ofi.freeinfo},
        {"fi_fabric", (void *)&iso_ofi.fabric},   {"fi_strerror", (void *)&iso_ofi.strerror},
    };
    static bool loaded;
    void *library = NULL;
    if (loaded)
        return ISO_OK;
    if (open_politely(&library) != ISO_OK)
        return ISO_FAILED;
    for (size_t i = 0; i < ISO_COUNT(entries); i++) {
        void *function = dlsym(library, entries[i].name);
        if (!function)
            return iso_fail("libfabric has no %s; install version 1.11 or later", entries[i].name);
        memcpy(entries[i].slot, (const void *)&function, sizeof function);
    }
    loaded = true;
    return ISO_OK;
}

iso_status iso_ofi_check(const char *call, long result)
{
    return result >= 0
               ? ISO_OK
               : iso_fail("libfabric's %s failed: %s; check the FI_* variables, and fi_info", call,
                          iso_ofi.strerror((int)-result));
}
