#define _GNU_SOURCE
#include "core.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define DEVICE_MAP 2U
#define KNOWN_FLAGS 3U

struct range {
    struct range *next;
    char *host; /* NULL for device memory */
    char *on_device;
    size_t bytes;
    unsigned flags;
    int device;
};

struct stand_in stand_in = {.pin_limit = SIZE_MAX};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range *ranges;
static pid_t started_in;
static bool has_ended;

void core_abort(const char *why)
{
    fprintf(stderr, "stand-in: %s\n", why);
    abort();
}

static void end(void)
{
    has_ended = true;
    if (getpid() == started_in && !stand_in.allows_leaks &&
        (stand_in.registrations || stand_in.references))
        core_abort("a registration or a context has leaked");
}

int core_devices(void)
{
    const char *text = getenv("STAND_IN_DEVICES");
    return text ? (int)strtol(text, NULL, 10) : 2;
}

bool core_is_device(int device)
{
    return device >= 0 && device < core_devices() && device < MOST_DEVICES;
}

unsigned core_start(void)
{
    if (core_devices() == 0)
        return NO_DEVICE;
    pthread_mutex_lock(&lock);
    if (!started_in) {
        started_in = getpid();
        if (atexit(end) != 0)
            core_abort("atexit failed");
    }
    pthread_mutex_unlock(&lock);
    return core_state();
}

unsigned core_state(void)
{
    return started_in != getpid() ? NOT_INITIALIZED : has_ended ? DEINITIALIZED : SUCCESS;
}

unsigned core_call(void)
{
    if (__atomic_add_fetch(&stand_in.calls, 1, __ATOMIC_RELAXED) == stand_in.failing_call)
        return OUT_OF_MEMORY;
    return core_state();
}

const char *core_error_name(unsigned error)
{
    return error == OUT_OF_MEMORY ? "OUT_OF_MEMORY" : error == NO_DEVICE ? "NO_DEVICE" : NULL;
}

unsigned core_device_name(char *name, int room, int device)
{
    snprintf(name, (size_t)room, "Stand-in %d", device);
    return core_is_device(device) ? SUCCESS : INVALID_DEVICE;
}

static bool holds(const char *start, size_t bytes, const void *address)
{
    return start && (uintptr_t)address - (uintptr_t)start < bytes;
}

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t offset_in_page(const void *address)
{
    return (uintptr_t)address % page_size();
}

/* Linux pins only what is writable, and no shared file on a disk. */
static bool can_pin(const char *start, size_t bytes, bool *is_shared)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4400];
    uintptr_t at = (uintptr_t)start;
    if (!maps)
        core_abort("cannot read /proc/self/maps");
    while (at < (uintptr_t)start + bytes && fgets(line, sizeof line, maps)) {
        char *rest;
        uintptr_t from = strtoul(line, &rest, 16);
        uintptr_t to = strtoul(rest + 1, &rest, 16);
        if (to <= at)
            continue;
        *is_shared = rest[4] == 's';
        bool is_in_memory =
            strstr(rest, " /memfd:") || strstr(rest, " /dev/") || strstr(rest, " /SYSV");
        if (from > at || rest[2] != 'w' || (*is_shared && !is_in_memory))
            break;
        at = to;
    }
    fclose(maps);
    return at >= (uintptr_t)start + bytes;
}

static char *reserve(size_t bytes)
{
    char *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        core_abort("no address space");
    return start;
}

static void add(struct range range)
{
    range.next = ranges;
    if (!(ranges = malloc(sizeof range)))
        core_abort("no memory");
    *ranges = range;
}

static unsigned pin(char *start, size_t bytes, unsigned flags, int device)
{
    bool is_shared = false;
    if (!start || bytes == 0 || (flags & ~KNOWN_FLAGS) || !can_pin(start, bytes, &is_shared))
        return INVALID_VALUE;
    for (const struct range *other = ranges; other; other = other->next)
        if (holds(other->host, other->bytes, start) || holds(start, bytes, other->host))
            return ALREADY_REGISTERED;
    if (stand_in.registered_bytes + bytes > stand_in.pin_limit)
        return OUT_OF_MEMORY;

    size_t skew = offset_in_page(start);
    for (size_t at = 0; at < skew + bytes; at += page_size())
        __atomic_fetch_or(start - skew + at, 0, __ATOMIC_RELAXED);
    /* Private pages can have no second mapping, so only stand_in_reach gets at them. */
    char *second =
        is_shared ? mremap(start - skew, 0, skew + bytes, MREMAP_MAYMOVE) : reserve(skew + bytes);
    if (second == MAP_FAILED)
        core_abort("cannot map the pages again");
    add((struct range){NULL, start, second + skew, bytes, flags, device});
    stand_in.registrations++;
    stand_in.registered_bytes += bytes;
    return SUCCESS;
}

unsigned core_register(void *start, size_t bytes, unsigned flags, int device)
{
    pthread_mutex_lock(&lock);
    unsigned error = pin(start, bytes, flags, device);
    pthread_mutex_unlock(&lock);
    return error;
}

static void require_resident(char *start, size_t bytes)
{
    for (char *page = start - offset_in_page(start); page < start + bytes; page += page_size()) {
        unsigned char resident;
        if (mincore(page, 1, &resident) != 0 || !(resident & 1))
            core_abort("registered pages were unmapped or given back");
    }
}

static void drop(struct range **link)
{
    struct range *range = *link;
    size_t skew = offset_in_page(range->on_device);
    if (range->host) {
        require_resident(range->host, range->bytes);
        stand_in.registrations--;
        stand_in.registered_bytes -= range->bytes;
    }
    munmap(range->on_device - skew, skew + range->bytes);
    *link = range->next;
    free(range);
}

unsigned core_unregister(void *start)
{
    if (stand_in.before_unregister)
        stand_in.before_unregister();
    pthread_mutex_lock(&lock);
    struct range **link = &ranges;
    while (*link && !holds((*link)->host, (*link)->bytes, start))
        link = &(*link)->next;
    unsigned error = !*link ? NOT_REGISTERED : (*link)->host != start ? INVALID_VALUE : SUCCESS;
    if (error == SUCCESS)
        drop(link);
    pthread_mutex_unlock(&lock);
    return error;
}

/* A copy of the range, which is empty if there is none. */
static struct range find(const void *address, bool on_device)
{
    pthread_mutex_lock(&lock);
    const struct range *range = ranges;
    while (range && !holds(on_device ? range->on_device : range->host, range->bytes, address))
        range = range->next;
    struct range found = range ? *range : (struct range){0};
    pthread_mutex_unlock(&lock);
    return found;
}

unsigned core_device_address(void **on_device, void *host, unsigned flags)
{
    struct range range = find(host, false);
    if (flags != 0 || !(range.flags & DEVICE_MAP))
        return INVALID_VALUE;
    *on_device = range.on_device + ((char *)host - range.host);
    return SUCCESS;
}

bool core_knows(const void *address)
{
    return find(address, true).bytes > 0 || find(address, false).bytes > 0;
}

void *stand_in_malloc(size_t bytes)
{
    stand_in_set_device(0);
    char *start = reserve(bytes);
    pthread_mutex_lock(&lock);
    add((struct range){.on_device = start, .bytes = bytes});
    pthread_mutex_unlock(&lock);
    return start;
}

void stand_in_reset(void)
{
    pthread_mutex_lock(&lock);
    while (ranges)
        drop(&ranges);
    stand_in.resets++;
    pthread_mutex_unlock(&lock);
}

void *stand_in_reach(const void *on_device, size_t bytes)
{
    struct range range = find(on_device, true);
    size_t offset = (uintptr_t)on_device - (uintptr_t)range.on_device;
    if (!range.host || bytes > range.bytes - offset)
        core_abort("a kernel goes outside every registration");
    require_resident(range.host + offset, bytes);
    return range.host + offset;
}

int stand_in_device_of(const void *on_device)
{
    stand_in_reach(on_device, 1);
    return find(on_device, true).device;
}
