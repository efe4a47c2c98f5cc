/* The checker's rules for the heap's blocks. */
#include <search.h>

#include "base/assert.h"
#include "base/routine.h"
#include "base/symbols.h"
#include "runtime/comm/symmetric.h"
#include "runtime/inspect/block_tree.h"
#include "runtime/inspect/check/rules.h"

#define MAX_LISTED 20

static struct {
    pthread_rwlock_t lock;
    void *tree;
    uint64_t changes;
    size_t live_count; /* while listing */
    size_t live_bytes;
} blocks = {.lock = PTHREAD_RWLOCK_INITIALIZER};

/* The thread's last live block, which spares most accesses the lock and the search. */
static ISO_THREAD_LOCAL struct {
    uint64_t changes;
    const char *start;
    size_t size;
} recent;

static void begin_change(void)
{
    pthread_rwlock_wrlock(&blocks.lock);
    __atomic_fetch_add(&blocks.changes, 1, __ATOMIC_RELEASE);
}

void iso_check_allocated(const void *start, size_t size, size_t room)
{
    begin_change();
    iso_block_tree_add(&blocks.tree, start, size, room);
    pthread_rwlock_unlock(&blocks.lock);
}

void iso_check_freed(const void *start)
{
    begin_change();
    struct iso_block_record *block = iso_block_tree_find(&blocks.tree, start);
    ISO_ASSERT(block && block->start == start && !block->freed_by);
    block->freed_by = iso_caller;
    pthread_rwlock_unlock(&blocks.lock);
}

/* `block` is zeros if there is none. */
static ISO_COLD void report(const struct iso_extent *extent, const struct iso_block_record *block,
                            bool unused)
{
    const char *name = extent->name;
    const void *address = extent->address;
    const void *start = block->start;
    size_t bytes = extent->bytes;
    enum iso_severity severity = unused ? ISO_WARNING : ISO_ERROR;
    enum iso_finding_kind kind = unused            ? ISO_FINDING_WORK_ARRAY
                                 : block->freed_by ? ISO_FINDING_FREED
                                                   : ISO_FINDING_BOUNDS;
    if (iso_found_already(kind, severity))
        return;
    if (!start) {
        iso_found(kind, severity,
                  "the %zu bytes of %s at %p are in the heap, but outside every block; check the "
                  "index",
                  bytes, name, address);
        return;
    }
    struct iso_text history = {0};
    iso_text_add(&history, "\n    allocated from ");
    iso_text_add_call_site(&history, block->allocated_by);
    if (block->freed_by) {
        iso_text_add(&history, "\n    freed from ");
        iso_text_add_call_site(&history, block->freed_by);
        iso_found(kind, severity,
                  "the %zu bytes of %s at %p are in the %zu-byte block at %p, which has been "
                  "freed; use it before shmem_free%s",
                  bytes, name, address, block->size, start, history.chars);
        return;
    }
    iso_found(
        kind, severity, "the %zu bytes of %s at %p overrun the %zu-byte block at %p by %zu; %s%s",
        bytes, name, address, block->size, start,
        (size_t)((const char *)address - block->start) + bytes - block->size,
        unused ? "other libraries need all of it" : "check the index and the count", history.chars);
}

static bool is_in_heap(const void *address)
{
    const struct iso_region *heap = &iso_facts->regions[ISO_REGION_HEAP];
    return (uintptr_t)address - (uintptr_t)heap->base < heap->size;
}

/* Zeros if there is none. */
static struct iso_block_record copy_block_at(const void *address)
{
    pthread_rwlock_rdlock(&blocks.lock);
    const struct iso_block_record *found = iso_block_tree_find(&blocks.tree, address);
    struct iso_block_record block = found ? *found : (struct iso_block_record){0};
    pthread_rwlock_unlock(&blocks.lock);
    return block;
}

static bool check_bounds(const struct iso_extent *extent, bool unused)
{
    uintptr_t address = (uintptr_t)extent->address;
    uint64_t changes = __atomic_load_n(&blocks.changes, __ATOMIC_ACQUIRE);
    if (!is_in_heap(extent->address) ||
        (recent.changes == changes &&
         iso_fits(address - (uintptr_t)recent.start, extent->bytes, recent.size)))
        return true;
    struct iso_block_record block = copy_block_at(extent->address);
    if (block.freed_by || !iso_fits(address - (uintptr_t)block.start, extent->bytes, block.size)) {
        report(extent, &block, unused);
        return false;
    }
    recent.changes = changes;
    recent.start = block.start;
    recent.size = block.size;
    return true;
}

static bool check_alignment(const struct iso_extent *extent, enum iso_severity severity)
{
    bool aligned = ((uintptr_t)extent->address & (extent->alignment - 1)) == 0;
    if (!aligned)
        iso_found(ISO_FINDING_ALIGNMENT, severity, "%s (%p) is misaligned; %s a multiple of %zu",
                  extent->name, extent->address,
                  severity == ISO_WARNING ? "the standard asks for" : "this routine needs",
                  extent->alignment);
    return aligned;
}

void iso_check_extent(const struct iso_extent *extent, enum iso_severity if_misaligned)
{
    if (extent->bytes == 0)
        return;
    check_alignment(extent, if_misaligned);
    check_bounds(extent, false);
}

bool iso_check_unused_extent(const struct iso_extent *extent)
{
    return check_alignment(extent, ISO_WARNING) && check_bounds(extent, true);
}

void iso_check_note_pending(const struct iso_context *context, const void *address)
{
    if (!is_in_heap(address))
        return;
    pthread_rwlock_wrlock(&blocks.lock);
    struct iso_block_record *block = iso_block_tree_find(&blocks.tree, address);
    if (block) {
        block->pending_on = context->handle;
        block->pending_since = iso_check_orderings_of(context);
    }
    pthread_rwlock_unlock(&blocks.lock);
}

void iso_check_may_free(const void *pointer)
{
    if (!is_in_heap(pointer))
        return;
    struct iso_block_record block = copy_block_at(pointer);
    if (!block.start || block.freed_by) /* the heap call itself says so */
        return;
    if (block.start != pointer)
        iso_bad_block_start(pointer, block.start, block.size);
    const struct iso_context *context = iso_context_find(block.pending_on);
    if (context && iso_check_orderings_of(context) == block.pending_since)
        iso_found(ISO_FINDING_PENDING, ISO_ERROR,
                  "an operation on the %zu-byte block at %p may be pending on context %p, which "
                  "heap calls do not complete; call shmem_ctx_quiet first",
                  block.size, pointer, (void *)block.pending_on);
}

static void list_block(const void *node, VISIT visit, void *text)
{
    const struct iso_block_record *block = *(const struct iso_block_record *const *)node;
    if ((visit != postorder && visit != leaf) || block->freed_by)
        return;
    blocks.live_bytes += block->size;
    if (++blocks.live_count > MAX_LISTED)
        return;
    iso_text_add(text, "\n    %zu bytes at %p, allocated from ", block->size,
                 (const void *)block->start);
    iso_text_add_call_site(text, block->allocated_by);
}

void iso_check_list_live_blocks(void)
{
    struct iso_text list = {0};
    blocks.live_count = blocks.live_bytes = 0;
    twalk_r(blocks.tree, list_block, &list);
    if (blocks.live_count > 0)
        iso_say("note: %zu block%s never freed, of %zu bytes in all:%s%s", blocks.live_count,
                blocks.live_count == 1 ? " was" : "s were", blocks.live_bytes, list.chars,
                blocks.live_count > MAX_LISTED ? "\n    and more" : "");
}

void iso_check_forget_blocks(void)
{
    begin_change();
    iso_block_tree_clear(&blocks.tree);
    pthread_rwlock_unlock(&blocks.lock);
}
