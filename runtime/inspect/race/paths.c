#include "runtime/inspect/race/paths.h"

#include <pthread.h>

#include "runtime/comm/arena.h"
#include "runtime/comm/rma.h"
#include "runtime/inspect/race/hooks.h"

#define PROBES 16

/* Beyond these, a place is exported as its address alone, which is a larger number. */
#define MOST_EXPORTS 2048

/* By path: the place of the innermost call, or 0. Entries never change. */
static uint64_t calls[ISO_PATHS];

/* They outlive a finalize, as the sites that name them do. */
static struct {
    pthread_mutex_t lock;
    struct iso_place published;
    size_t count;
    struct iso_exported_callers callers[MOST_EXPORTS];
} exports = {PTHREAD_MUTEX_INITIALIZER};

static uint64_t call_of(uint64_t path)
{
    return __atomic_load_n(&calls[path], __ATOMIC_RELAXED);
}

static bool is_recursive(uint64_t place)
{
    for (uint64_t outer = place; (outer = call_of(outer >> ISO_PATH_SHIFT));)
        if (iso_place_without_path(outer) == iso_place_without_path(place))
            return true;
    return false;
}

/* 0 if it gets none. */
static uint64_t path_through(uint64_t place)
{
    uint64_t first = place * 0x9e3779b97f4a7c15 >> ISO_PATH_SHIFT;
    for (uint64_t i = first; i < first + PROBES; i++) {
        uint64_t path = iso_max(i % ISO_PATHS, 1);
        uint64_t found = call_of(path);
        if (!found && is_recursive(place))
            return 0;
        if (!found)
            found = __sync_val_compare_and_swap(&calls[path], 0, place);
        if (!found || found == place)
            return path;
    }
    return 0;
}

void isoheap_race_enter_function(const void *return_address)
{
    uint64_t path = iso_call_path < ISO_PATHS ? path_through(iso_race_place(return_address)) : 0;
    iso_call_path = path ? path : iso_call_path + ISO_PATHS;
}

void isoheap_race_leave_function(void)
{
    iso_call_path = iso_call_path < ISO_PATHS ? call_of(iso_call_path) >> ISO_PATH_SHIFT
                                              : iso_call_path - ISO_PATHS;
}

struct iso_callers iso_callers_at(uint64_t place)
{
    struct iso_callers callers = {0};
    for (size_t i = 0; i < ISO_MOST_CALLERS && place; i++, place = call_of(place >> ISO_PATH_SHIFT))
        callers.frames[i] = (const void *)iso_place_without_path(place);
    return callers;
}

void iso_race_paths_open(void)
{
    exports.published = iso_arena_reserve(sizeof exports.callers);
}

void iso_race_paths_start(void)
{
    memcpy(iso_own(exports.published), exports.callers, exports.count * sizeof *exports.callers);
}

uint64_t iso_place_export(uint64_t place)
{
    struct iso_callers callers = iso_callers_at(place);
    struct iso_exported_callers exported = iso_callers_export(&callers);
    uint64_t number = iso_max(exported.frames[0], MOST_EXPORTS + 1);
    pthread_mutex_lock(&exports.lock);
    if (exports.count < MOST_EXPORTS) {
        ((struct iso_exported_callers *)iso_own(exports.published))[exports.count] = exported;
        exports.callers[exports.count] = exported;
        number = ++exports.count;
    }
    pthread_mutex_unlock(&exports.lock);
    return number;
}

struct iso_callers iso_callers_of_export(int pe, uint64_t exported)
{
    struct iso_exported_callers callers = {{exported}};
    if (exported <= MOST_EXPORTS)
        iso_get(iso_default_context(), pe, &callers,
                iso_place_plus(exports.published, (exported - 1) * sizeof callers), sizeof callers,
                0);
    return iso_callers_import(&callers);
}
