#include "runtime/comm/arena.h"

#include "base/arith.h"
#include "base/assert.h"

#define ALIGNMENT (2 * ISO_CACHE_LINE) /* some CPUs fetch lines in pairs */

static struct {
    size_t reserved;
    bool sealed;
} arena;

struct iso_place iso_arena_reserve(size_t bytes)
{
    ISO_ASSERT(!arena.sealed);
    struct iso_place part = iso_arena(arena.reserved);
    arena.reserved += iso_round_up(bytes, ALIGNMENT);
    return part;
}

size_t iso_arena_seal(void)
{
    arena.sealed = true;
    return iso_round_up(arena.reserved, 4 * ISO_KIB);
}

void iso_arena_close(void)
{
    arena.reserved = 0;
    arena.sealed = false;
}
