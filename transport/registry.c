#include "transport/registry.h"

#include <search.h>

#include "base/size.h"
#include "transport/allocate.h"
#include "transport/host.h"

/* A link may keep pages pinned after they are deregistered, so the budget counts each such once. */
#define FRAME (2 * ISO_MIB)

struct window {
    void *start;
    size_t bytes;
    struct iso_link_memory *memory;
};

static int compare_addresses(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static bool charge(struct iso_registry *registry, uintptr_t start, size_t bytes)
{
    size_t pinnable = registry->link->limits.pinnable;
    for (uintptr_t at = iso_round_down(start, FRAME); pinnable != SIZE_MAX && at < start + bytes;
         at += FRAME) {
        if (tfind((void *)at, &registry->charged_frames, compare_addresses))
            continue;
        /* Half, as windows of two sizes may overlap, and the kernel counts both. */
        if (registry->charged + FRAME > pinnable / 2 ||
            !tsearch((void *)at, &registry->charged_frames, compare_addresses))
            return false;
        registry->charged += FRAME;
    }
    return true;
}

struct iso_link_memory *iso_registry_add(struct iso_registry *registry, void *start, size_t bytes)
{
    if (!charge(registry, (uintptr_t)start, bytes)) {
        if (!registry->has_warned)
            iso_say("warning: ulimit -l lets a PE pin only %s, so further large transfers are "
                    "copied, which is slower; set it to unlimited",
                    iso_size_format(iso_host_pin_limit()).chars);
        registry->has_warned = true;
        return NULL;
    }
    if (registry->note_pinned)
        registry->note_pinned(start, bytes);
    registry->counters->of[ISO_COUNT_REGISTRATIONS]++;
    return registry->link->rma->register_memory(registry->link, start, bytes);
}

static int compare_windows(const void *left, const void *right)
{
    const struct window *a = left;
    const struct window *b = right;
    return a->start != b->start ? compare_addresses(a->start, b->start)
                                : (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

bool iso_registry_pack_key(struct iso_registry *registry, void *start, size_t bytes, char *packed)
{
    struct window window = {start, bytes, NULL};
    struct window **node = tfind(&window, &registry->windows, compare_windows);
    window.memory = node ? (*node)->memory : iso_registry_add(registry, start, bytes);
    if (window.memory && !node) {
        struct window *kept = iso_net_reallocate(NULL, sizeof *kept);
        *kept = window;
        iso_net_need(tsearch(kept, &registry->windows, compare_windows), sizeof *kept);
    }
    return window.memory && registry->link->rma->pack_key(registry->link, window.memory, packed);
}

struct iso_bounce *iso_registry_take_bounce(struct iso_registry *registry)
{
    struct iso_bounce *bounce = registry->spare_bounces;
    if (bounce) {
        registry->spare_bounces = bounce->next;
        return bounce;
    }
    bounce = iso_net_zeroed(sizeof *bounce);
    bounce->memory = iso_registry_add(registry, bounce->bytes, sizeof bounce->bytes);
    if (bounce->memory)
        return bounce;
    free(bounce);
    return NULL;
}

void iso_registry_give_back_bounce(struct iso_registry *registry, struct iso_bounce *bounce)
{
    bounce->next = registry->spare_bounces;
    registry->spare_bounces = bounce;
}

static void keep(void *frame)
{
    (void)frame;
}

void iso_registry_close(struct iso_registry *registry)
{
    struct iso_link *link = registry->link;
    while (registry->spare_bounces) {
        struct iso_bounce *bounce = iso_registry_take_bounce(registry);
        link->rma->deregister(link, bounce->memory);
        free(bounce);
    }
    while (registry->windows) {
        struct window *window = *(struct window **)registry->windows;
        tdelete(window, &registry->windows, compare_windows);
        link->rma->deregister(link, window->memory);
        free(window);
    }
    tdestroy(registry->charged_frames, keep);
}
