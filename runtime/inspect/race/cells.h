/* How the shadow lies in memory, and the one case that is inlined into every load and store. */
#ifndef ISO_CELLS_H
#define ISO_CELLS_H

#include "base/arith.h"
#include "runtime/inspect/race/access.h"

#define ISO_CELLS 4       /* for each word */
#define ISO_CHUNK_BITS 20 /* of the program's memory */
#define ISO_TABLE_BITS 14 /* twice, which makes 48 */
#define ISO_CHUNK_SIZE ((uintptr_t)1 << ISO_CHUNK_BITS)

/* A cell is one word, so that it is never seen half written. From its low bits up: which of the 8
 * bytes, whether it has been observed, the site, and the epoch. 0 is empty. */
#define ISO_CELL_BYTES 0xffU
#define ISO_CELL_OBSERVED 0x100U
#define ISO_SITE_SHIFT 9
#define ISO_EPOCH_SHIFT (ISO_SITE_SHIFT + ISO_SITE_BITS)

extern void *iso_cell_tables[1 << ISO_TABLE_BITS] ISO_HIDDEN;

/* NULL if nothing has been kept in the address's chunk. */
static inline uint64_t *iso_cells_find(uintptr_t address)
{
    const size_t entries = ISO_COUNT(iso_cell_tables);
    uintptr_t chunk = address >> ISO_CHUNK_BITS;
    void **table = (void **)__atomic_load_n(&iso_cell_tables[(chunk >> ISO_TABLE_BITS) % entries],
                                            __ATOMIC_ACQUIRE);
    uint64_t *cells = table ? __atomic_load_n(&table[chunk % entries], __ATOMIC_ACQUIRE) : NULL;
    return cells ? cells + address % ISO_CHUNK_SIZE / 8 * ISO_CELLS : NULL;
}

static inline uint64_t iso_cell_load(const uint64_t *cell)
{
    return __atomic_load_n(cell, __ATOMIC_ACQUIRE);
}

static inline void iso_cell_store(uint64_t *cell, uint64_t value)
{
    __atomic_store_n(cell, value, __ATOMIC_RELEASE);
}

/* Keeps the first access to a word. Returns false, having kept nothing, if another thread has kept
 * one too. That is likely here, as both may have waited for the shadow's page since they looked. */
bool iso_cells_claim(uint64_t *cells, int place, uint64_t cell);

static inline union iso_traits iso_cell_traits(uint64_t cell)
{
    return iso_sites[(cell >> ISO_SITE_SHIFT) % (1U << ISO_SITE_BITS)].traits;
}

/* Whether whatever would race with the second of two ordered accesses would with the first too. */
static inline bool iso_stands_for(union iso_traits first, union iso_traits second)
{
    return first.touch == second.touch || first.touch == ISO_TOUCH_WRITE ||
           (first.touch == ISO_TOUCH_READ && !iso_touch_writes(second.touch));
}

/* Keeps a plain access to bytes of a word whose cells are all the same thread's plain accesses, of
 * which there are then at most two: a store, and a later load. Returns false, having done nothing,
 * in any other case. `load` and `store` are the thread's traits for those. */
static inline __attribute__((always_inline)) bool iso_cells_try_own(uint64_t *cells, unsigned bytes,
                                                                    bool writes, uint64_t load,
                                                                    uint64_t store, uint64_t epoch,
                                                                    const void *site)
{
    uint64_t first = iso_cell_load(&cells[0]);
    uint64_t second = iso_cell_load(&cells[1]);
    uint64_t now = epoch << ISO_EPOCH_SHIFT;
    if (iso_cell_load(&cells[2]) | iso_cell_load(&cells[3]))
        return false;
    if (second && iso_cell_traits(second).bits != load)
        return false;
    if (!writes && (second ^ now) >> ISO_EPOCH_SHIFT == 0 && (second & bytes) == bytes)
        return true;
    if (first && iso_cell_traits(first).bits != store)
        return false;
    if ((first ^ now) >> ISO_EPOCH_SHIFT == 0 && (first & bytes) == bytes)
        return true;

    uint64_t index =
        iso_site_guess(iso_race_place(site), (union iso_traits){writes ? store : load});
    uint64_t fresh = now | index << ISO_SITE_SHIFT | bytes;
    uint64_t old = writes ? first : second;
    if ((old | ISO_CELL_BYTES) == (fresh | ISO_CELL_BYTES))
        fresh |= old;
    if (index == 0 || epoch >> (64 - ISO_EPOCH_SHIFT) || (old & ~fresh & ISO_CELL_BYTES))
        return false;
    if (ISO_UNLIKELY(!(first | second)))
        return iso_cells_claim(cells, !writes, fresh);
    iso_cell_store(&cells[!writes], fresh);
    if (writes && !(second & ~fresh & ISO_CELL_BYTES))
        iso_cell_store(&cells[1], 0);
    return true;
}

#endif
