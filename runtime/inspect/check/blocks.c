/* The checker's record of every block. A freed one is remembered until its place is used again. */
#include <search.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/routine.h"
#include "base/symbols.h"
#include "runtime/comm/symmetric.h"
#include "runtime/inspect/check/rules.h"

#define MAX_LISTED 20

struct block {
    const char *start;
    size_t room;
    size_t size;
    const void *allocated_by;
    const void *freed_by; /* NULL while it is live */
    shmem_ctx_t pending_on;
    uint64_t pending_since; /* that context's count of orderings */
};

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

/* Blocks that overlap count as equal, so that any byte finds its block. */
static int compare(const void *left, const void *right)
{
    const struct block *a = left;
    const struct block *b = right;
    return a->start + a->room <= b->start ? -1 : b->start + b->room <= a->start;
}

static struct block *find(const void *start, size_t bytes)
{
    struct block *const *node = tfind(&(struct block){start, .room = bytes}, &blocks.tree, compare);
    return node ? *node : NULL;
}

static void begin_change(void)
{
    pthread_rwlock_wrlock(&blocks.lock);
    __atomic_fetch_add(&blocks.changes, 1, __ATOMIC_RELEASE);
}

void iso_check_allocated(const void *start, size_t size, size_t room)
{
    begin_change();
    for (struct block *old; (old = find(start, room)); free(old))
        tdelete(old, &blocks.tree, compare);
    struct block *block = malloc(sizeof *block);
    if (block)
        *block = (struct block){start, room, size, .allocated_by = iso_caller};
    if (!block || !tsearch(block, &blocks.tree, compare))
        iso_fatal("malloc has no memory for the checker's records");
    pthread_rwlock_unlock(&blocks.lock);
}

void iso_check_freed(const void *start)
{
    begin_change();
    struct block *block = find(start, 1);
    ISO_ASSERT(block && block->start == start && !block->freed_by);
    block->freed_by = iso_caller;
    pthread_rwlock_unlock(&blocks.lock);
}

static ISO_COLD _Noreturn void report(const char *name, const char *address, size_t bytes,
                                      const struct block *block)
{
    if (!block)
        iso_fatal("the %zu bytes of %s at %p are in the heap, but outside every block; check the "
                  "index",
                  bytes, name, (const void *)address);
    struct iso_text history = {0};
    iso_text_add(&history, "\n    allocated from ");
    iso_text_add_call_site(&history, block->allocated_by);
    if (block->freed_by) {
        iso_text_add(&history, "\n    freed from ");
        iso_text_add_call_site(&history, block->freed_by);
        iso_fatal("the %zu bytes of %s at %p are in the %zu-byte block at %p, which has been "
                  "freed; use it before shmem_free%s",
                  bytes, name, (const void *)address, block->size, (const void *)block->start,
                  history.chars);
    }
    iso_fatal("the %zu bytes of %s at %p overrun the %zu-byte block at %p by %zu; check the index "
              "and the count%s",
              bytes, name, (const void *)address, block->size, (const void *)block->start,
              (size_t)(address - block->start) + bytes - block->size, history.chars);
}

static bool is_in_heap(const void *address)
{
    const struct iso_region *heap = &iso_facts->regions[ISO_REGION_HEAP];
    return (uintptr_t)address - (uintptr_t)heap->base < heap->size;
}

void iso_check_extent(const struct iso_extent *extent)
{
    const void *address = extent->address;
    size_t bytes = extent->bytes;
    if (bytes == 0)
        return;
    if ((uintptr_t)address & (extent->alignment - 1))
        iso_fatal("%s (%p) is misaligned; this routine needs a multiple of %zu", extent->name,
                  address, extent->alignment);
    if (!is_in_heap(address) ||
        (recent.changes == __atomic_load_n(&blocks.changes, __ATOMIC_ACQUIRE) &&
         iso_fits((uintptr_t)address - (uintptr_t)recent.start, bytes, recent.size)))
        return;
    pthread_rwlock_rdlock(&blocks.lock);
    const struct block *block = find(address, 1);
    if (!block || block->freed_by ||
        !iso_fits((size_t)((const char *)address - block->start), bytes, block->size))
        report(extent->name, address, bytes, block);
    recent.changes = blocks.changes;
    recent.start = block->start;
    recent.size = block->size;
    pthread_rwlock_unlock(&blocks.lock);
}

void iso_check_note_pending(const struct iso_context *context, const void *address)
{
    if (!is_in_heap(address))
        return;
    pthread_rwlock_wrlock(&blocks.lock);
    struct block *block = find(address, 1);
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
    pthread_rwlock_rdlock(&blocks.lock);
    const struct block *found = find(pointer, 1);
    struct block block = found ? *found : (struct block){0};
    pthread_rwlock_unlock(&blocks.lock);
    if (!block.start || block.freed_by) /* the heap call itself says so */
        return;
    if (block.start != pointer)
        iso_bad_block_start(pointer, block.start, block.size);
    const struct iso_context *context = iso_context_find(block.pending_on);
    if (context && iso_check_orderings_of(context) == block.pending_since)
        iso_fatal("an operation on the %zu-byte block at %p may be pending on context %p, which "
                  "heap calls do not complete; call shmem_ctx_quiet first",
                  block.size, pointer, (void *)block.pending_on);
}

static void list_block(const void *node, VISIT visit, void *text)
{
    const struct block *block = *(const struct block *const *)node;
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
    tdestroy(blocks.tree, free);
    blocks.tree = NULL;
    pthread_rwlock_unlock(&blocks.lock);
}
