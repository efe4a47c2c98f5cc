#include "heap/device/gpu.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "base/cancellation.h"
#include "heap/device/driver.h"

#define LEAST_PAGE (4 * ISO_KIB)
#define REMEMBERED_PAGES 4096

static const struct iso_driver *const drivers[] = {&iso_cuda_driver, &iso_hip_driver};

static struct {
    pthread_mutex_t binding;
    const char *libraries[ISO_COUNT(drivers)]; /* of the drivers that are bound */

    pthread_once_t choice;
    const struct iso_driver *chosen;
    struct iso_gpu_reason why_none;
    bool is_exiting;
} state = {.binding = PTHREAD_MUTEX_INITIALIZER, .choice = PTHREAD_ONCE_INIT};

enum iso_gpu_result iso_gpu_explain(enum iso_gpu_result result, struct iso_gpu_reason *why,
                                    const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why->text, sizeof why->text, format, arguments);
    va_end(arguments);
    return result;
}

/* dlopen would look in this library's RPATH first, which may name the system's folder. The
 * program's GPU runtime would then get that driver too, in place of the one that the user has
 * chosen. */
static void *load(const char *name)
{
    for (const char *folders = secure_getenv("LD_LIBRARY_PATH"); folders && *folders;) {
        char path[PATH_MAX];
        int length = (int)strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s/%s", length, folders, name);
        void *library = length > 0 ? dlopen(path, RTLD_LAZY) : NULL;
        if (library)
            return library;
        folders += length + (folders[length] == ':');
    }
    return dlopen(name, RTLD_LAZY);
}

/* Returns the library's name, or NULL. It is never closed, as drivers start threads. */
static const char *open_and_bind(const struct iso_driver *driver, bool may_load,
                                 struct iso_gpu_reason *why)
{
    for (const char *const *name = driver->libraries; *name; name++) {
        void *library = may_load ? load(*name) : dlopen(*name, RTLD_LAZY | RTLD_NOLOAD);
        if (!library) {
            const char *error = dlerror();
            /* A library that is there but broken says more than one that is missing. */
            if (error && (name == driver->libraries || !strstr(error, *name)))
                iso_gpu_explain(ISO_GPU_ABSENT, why, "%s", error);
            continue;
        }
        for (const struct iso_driver_symbol *symbol = driver->symbols; symbol->name; symbol++) {
            void *function = dlsym(library, symbol->name);
            if (!function) {
                iso_gpu_explain(ISO_GPU_ABSENT, why, "%s is too old to have %s", *name,
                                symbol->name);
                return NULL;
            }
            memcpy(symbol->slot, &function, sizeof function);
        }
        return *name;
    }
    return NULL;
}

/* The release that the program has loaded comes first: another would not know its devices. */
static const char *bind_driver(size_t index, bool may_load, struct iso_gpu_reason *why)
{
    pthread_mutex_lock(&state.binding);
    const char *library = state.libraries[index];
    if (!library)
        library = open_and_bind(drivers[index], false, why);
    if (!library && may_load)
        library = open_and_bind(drivers[index], true, why);
    state.libraries[index] = library;
    pthread_mutex_unlock(&state.binding);
    return library;
}

/* Returns the number of its devices. */
static int start_driver(size_t index, bool may_load, struct iso_gpu_reason *why)
{
    int devices = 0;
    if (!bind_driver(index, may_load, why) || drivers[index]->start(&devices, why) != ISO_GPU_DONE)
        return 0;
    if (devices == 0)
        iso_gpu_explain(ISO_GPU_ABSENT, why, "it finds no device");
    return devices;
}

static void note_exit(void)
{
    __atomic_store_n(&state.is_exiting, true, __ATOMIC_RELAXED);
}

static void choose_driver(void)
{
    struct iso_gpu_reason why[ISO_COUNT(drivers)] = {{""}};
    for (int may_load = 0; may_load <= 1; may_load++) {
        for (size_t i = 0; i < ISO_COUNT(drivers); i++) {
            if (start_driver(i, may_load, &why[i]) == 0)
                continue;
            /* This handler comes after the driver's own, so it runs before them. It unregisters
             * nothing, as that would wait for kernels which may never end. */
            if (atexit(note_exit) == 0)
                state.chosen = drivers[i];
            else
                iso_gpu_explain(ISO_GPU_ABSENT, &state.why_none, "atexit takes no more handlers");
            return;
        }
    }
    char *text = state.why_none.text;
    for (size_t i = 0; i < ISO_COUNT(drivers); i++)
        snprintf(text + strlen(text), sizeof state.why_none.text - strlen(text), "%s%s: %.180s",
                 i > 0 ? "; " : "", drivers[i]->name, why[i].text);
}

static bool is_exiting(struct iso_gpu_reason *why)
{
    if (!__atomic_load_n(&state.is_exiting, __ATOMIC_RELAXED))
        return false;
    iso_gpu_explain(ISO_GPU_ABSENT, why, "the process is exiting");
    return true;
}

enum iso_gpu_result iso_gpu_acquire(struct iso_gpu *gpu, struct iso_gpu_reason *why)
{
    ISO_NO_CANCELLATION;
    pthread_once(&state.choice, choose_driver);
    if (!state.chosen)
        return iso_gpu_explain(ISO_GPU_ABSENT, why, "%s", state.why_none.text);
    struct iso_gpu found = {state.chosen};
    enum iso_gpu_result result =
        is_exiting(why) ? ISO_GPU_ABSENT : found.driver->acquire(&found, why);
    if (result == ISO_GPU_DONE)
        *gpu = found;
    return result;
}

void iso_gpu_release(const struct iso_gpu *gpu)
{
    ISO_NO_CANCELLATION;
    struct iso_gpu_reason unused;
    if (gpu->driver->release && !is_exiting(&unused))
        gpu->driver->release(gpu);
}

enum iso_gpu_result iso_gpu_register(const struct iso_gpu *gpu, void *start, size_t bytes,
                                     char **on_device, struct iso_gpu_reason *why)
{
    ISO_NO_CANCELLATION;
    ISO_ASSERT(bytes > 0 && ((uintptr_t)start | bytes) % LEAST_PAGE == 0);
    return is_exiting(why) ? ISO_GPU_ABSENT : gpu->driver->add(gpu, start, bytes, on_device, why);
}

bool iso_gpu_is_registered(const struct iso_gpu *gpu, void *start)
{
    struct iso_gpu_reason unused;
    return !is_exiting(&unused) && gpu->driver->has(gpu, start);
}

enum iso_gpu_result iso_gpu_unregister(const struct iso_gpu *gpu, void *start,
                                       struct iso_gpu_reason *why)
{
    ISO_NO_CANCELLATION;
    return is_exiting(why) ? ISO_GPU_ABSENT : gpu->driver->remove(gpu, start, why);
}

/* Has the kernel compare a word, and wake nobody. Unlike process_vm_readv this is an ordinary load,
 * so it also reaches the memory of a GPU that maps all of it for the CPU. */
static bool is_readable(uintptr_t word)
{
    int saved = errno;
    bool faults =
        syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, word, 0) < 0 && errno == EFAULT;
    errno = saved;
    return !faults;
}

bool iso_is_gpu_only(const void *address)
{
    /* An entry that is out of date costs a report, and never causes one. */
    static uintptr_t passed[REMEMBERED_PAGES];
    uintptr_t page = iso_round_down((uintptr_t)address, LEAST_PAGE);
    uintptr_t *entry = &passed[page / LEAST_PAGE % REMEMBERED_PAGES];
    /* Valgrind would blame the program for the word that is read. */
    if (__atomic_load_n(entry, __ATOMIC_RELAXED) == page || iso_under_valgrind())
        return false;
    struct iso_gpu_reason unused;
    if (!is_readable(page) && !is_exiting(&unused))
        for (size_t i = 0; i < ISO_COUNT(drivers); i++)
            if (bind_driver(i, false, &unused) && drivers[i]->knows(address))
                return true;
    __atomic_store_n(entry, page, __ATOMIC_RELAXED);
    return false;
}

void iso_gpu_print_drivers(FILE *out)
{
    for (size_t i = 0; i < ISO_COUNT(drivers); i++) {
        struct iso_gpu_reason why = {""};
        int devices = start_driver(i, true, &why);
        fprintf(out, "    %-6s%s%s\n", drivers[i]->name,
                devices ? "yes, through " : "no: ", devices ? state.libraries[i] : why.text);
        for (int device = 0; device < devices; device++) {
            fprintf(out, "      device %d: ", device);
            drivers[i]->describe(device, out);
            fputc('\n', out);
        }
    }
}
