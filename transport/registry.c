#include "transport/registry.h"

#include <search.h>

#include "base/size.h"
#include "transport/allocate.h"
#include "transport/host.h"

/* A link may keep pages pinned after they are deregistered, so the budget counts each such once. */
#define FRAME (2 * ISO_MIB)

/* UCX's cache rounds ranges out to this, and registers the union of any that then overlap. */
#define CACHE_GRAIN 16

struct window {
    char *start;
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

static struct iso_link_memory *add(struct iso_registry *registry, void *start, size_t bytes,
                                   bool for_peers, bool is_temporary)
{
    /* What is under way is bounded, and fits in the part of the limit that the link has kept. */
    bool is_free = is_temporary && registry->link->limits.unpins_at_once;
    if (!is_free && !charge(registry, (uintptr_t)start, bytes)) {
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
    return registry->link->rma->register_memory(registry->link, start, bytes, for_peers);
}

static int compare_windows(const void *left, const void *right)
{
    const struct window *a = left;
    const struct window *b = right;
    return a->start != b->start ? compare_addresses(a->start, b->start)
                                : (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

/* The aligned window of that size that holds the address. It has no bytes if no region does. */
static struct window window_around(const struct iso_registry *registry, unsigned region,
                                   const char *address, size_t size)
{
    const struct iso_node_memory *memory = registry->memory;
    char *base = memory->bases[memory->own_rank][region];
    size_t offset = (uintptr_t)address - (uintptr_t)base;
    if (!base || offset >= memory->sizes[region])
        return (struct window){0};
    offset = iso_round_down(offset, size);
    return (struct window){base + offset, iso_min(size, memory->sizes[region] - offset)};
}

/* A registered window that holds the one that is wanted, or NULL. */
static const struct window *provide(struct iso_registry *registry, struct window wanted)
{
    struct window large = wanted;
    for (unsigned region = 0; region < ISO_REGION_COUNT; region++) {
        struct window around = window_around(registry, region, wanted.start, ISO_LARGE_WINDOW);
        if (around.bytes && wanted.start + wanted.bytes <= around.start + around.bytes)
            large = around;
    }
    struct window **node = tfind(&large, &registry->windows, compare_windows);
    if (node || (node = tfind(&wanted, &registry->windows, compare_windows)))
        return *node;
    if (registry->window_count >= ISO_MOST_SMALL_WINDOWS)
        wanted = large;
    if (registry->window_count >= ISO_MOST_WINDOWS ||
        !(wanted.memory = add(registry, wanted.start, wanted.bytes, true, false)))
        return NULL;
    struct window *kept = iso_net_reallocate(NULL, sizeof *kept);
    *kept = wanted;
    iso_net_need(tsearch(kept, &registry->windows, compare_windows), sizeof *kept);
    registry->window_count++;
    return kept;
}

bool iso_registry_pack_key(struct iso_registry *registry, void *start, size_t bytes, char *packed)
{
    const struct window *window = provide(registry, (struct window){start, bytes});
    return window && registry->link->rma->pack_key(registry->link, window->memory, packed);
}

static struct iso_local_piece hold_bounce(struct iso_registry *registry, size_t bytes)
{
    struct iso_bounce *bounce = registry->spare_bounces;
    if (bounce) {
        registry->spare_bounces = bounce->next;
    } else {
        bounce = iso_net_zeroed(sizeof *bounce);
        bounce->memory = add(registry, bounce->bytes, sizeof bounce->bytes, false, false);
    }
    if (bounce->memory)
        return (struct iso_local_piece){bytes, bounce->memory, bounce};
    free(bounce);
    return (struct iso_local_piece){bytes};
}

/* The heap keeps its pages, so its windows serve again. Any other memory may be unmapped, and is
 * registered each time, in ranges that overlap neither their neighbours nor a window's edge. */
struct iso_local_piece iso_registry_hold(struct iso_registry *registry, char *start, size_t bytes,
                                         size_t size)
{
    if (bytes < ISO_BOUNCE_SIZE)
        return hold_bounce(registry, bytes);
    struct window wanted = window_around(registry, ISO_REGION_HEAP, start, iso_window_for(size));
    if (wanted.bytes) {
        const struct window *window = provide(registry, wanted);
        return window ? (struct iso_local_piece){iso_min(bytes, (size_t)(window->start +
                                                                         window->bytes - start)),
                                                 window->memory}
                      : (struct iso_local_piece){bytes};
    }
    if ((uintptr_t)start % CACHE_GRAIN)
        return hold_bounce(registry, -(uintptr_t)start % CACHE_GRAIN);
    bytes = iso_min(iso_round_down(bytes, CACHE_GRAIN),
                    ISO_LARGE_WINDOW - (uintptr_t)start % ISO_LARGE_WINDOW);
    return (struct iso_local_piece){bytes, add(registry, start, bytes, false, true),
                                    .is_temporary = true};
}

void iso_registry_let_go(struct iso_registry *registry, const struct iso_local_piece *piece)
{
    if (piece->bounce) {
        piece->bounce->next = registry->spare_bounces;
        registry->spare_bounces = piece->bounce;
    } else if (piece->is_temporary && piece->memory) {
        registry->link->rma->deregister(registry->link, piece->memory);
    }
}

static void keep(void *frame)
{
    (void)frame;
}

void iso_registry_close(struct iso_registry *registry)
{
    struct iso_link *link = registry->link;
    while (registry->spare_bounces) {
        struct iso_bounce *bounce = registry->spare_bounces;
        registry->spare_bounces = bounce->next;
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
