#include "runtime/inspect/race/shadow.h"

#include <sys/mman.h>

#include "base/arith.h"
#include "base/log.h"

#define CELLS 4
#define CHUNK_BITS 20 /* of the program's memory */
#define TABLE_BITS 14 /* twice, which makes 48 */
#define CHUNK_SIZE ((uintptr_t)1 << CHUNK_BITS)

/* A cell is one word, so that it is never seen half written. From its low bits up: which of the 8
 * bytes, whether it has been observed, the site, and the epoch. 0 is empty. */
#define BYTES 0xffU
#define OBSERVED 0x100U
#define SITE_SHIFT 9
#define EPOCH_SHIFT (SITE_SHIFT + ISO_SITE_BITS)

struct iso_shadow_listener iso_shadow_listener;

static void *tables[1 << TABLE_BITS];

static struct iso_record record_of(uint64_t cell)
{
    return (struct iso_record){(cell >> SITE_SHIFT) % (1U << ISO_SITE_BITS), cell >> EPOCH_SHIFT};
}

static union iso_traits traits_of(uint64_t cell)
{
    return iso_sites[record_of(cell).site].traits;
}

static uint64_t load(const uint64_t *cell)
{
    return __atomic_load_n(cell, __ATOMIC_ACQUIRE);
}

static void store(uint64_t *cell, uint64_t value)
{
    __atomic_store_n(cell, value, __ATOMIC_RELEASE);
}

static ISO_COLD void *fill(void **entry, size_t bytes)
{
    void *fresh = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (fresh == MAP_FAILED)
        iso_fatal("the race detector cannot map its shadow of the program's memory: %m");
    void *other = __sync_val_compare_and_swap(entry, NULL, fresh);
    if (other)
        munmap(fresh, bytes);
    return other ? other : fresh;
}

static inline void *follow(void **entry, size_t bytes, bool creates)
{
    void *found = __atomic_load_n(entry, __ATOMIC_ACQUIRE);
    return ISO_LIKELY(found || !creates) ? found : fill(entry, bytes);
}

static inline uint64_t *cells_of(uintptr_t address, bool creates)
{
    uintptr_t chunk = address >> CHUNK_BITS;
    void **table =
        (void **)follow(&tables[(chunk >> TABLE_BITS) % ISO_COUNT(tables)], sizeof tables, creates);
    uint64_t *cells =
        table ? follow(&table[chunk % ISO_COUNT(tables)], CELLS * CHUNK_SIZE, creates) : NULL;
    return cells ? cells + address % CHUNK_SIZE / 8 * CELLS : NULL;
}

static inline unsigned bytes_within(uintptr_t word, uintptr_t start, uintptr_t end)
{
    return (BYTES << (iso_max(start, word) - word)) &
           (BYTES >> (word + 8 - iso_min(end, word + 8)));
}

static inline bool have_one_thread(union iso_traits a, union iso_traits b)
{
    return a.pe == b.pe && a.thread == b.thread;
}

/* One access, over its words. Most of them have seen the same earlier accesses. */
struct pass {
    const struct iso_race_access *access;
    uint64_t preceding; /* a cell, less its bytes, that was found to */
    bool has_raced;
};

static inline bool precedes(struct pass *pass, uint64_t cell, union iso_traits earlier)
{
    if ((!earlier.is_pending && have_one_thread(earlier, pass->access->traits)) ||
        (cell | BYTES) == pass->preceding)
        return true;
    if (!iso_access_precedes(earlier, record_of(cell).epoch, cell & OBSERVED, pass->access))
        return false;
    pass->preceding = cell | BYTES;
    return true;
}

/* Whether whatever would race with the earlier of two ordered accesses would with the later too. */
static inline bool stands_for(union iso_traits later, union iso_traits earlier)
{
    return later.touch == earlier.touch || later.touch == ISO_TOUCH_WRITE ||
           (later.touch == ISO_TOUCH_READ && !iso_touch_writes(earlier.touch));
}

/* Of two that do not conflict, a context completes the later only with the earlier. */
static inline bool continues(union iso_traits later, union iso_traits earlier)
{
    return have_one_thread(later, earlier) && later.context == earlier.context &&
           later.touch == earlier.touch && later.is_pending == earlier.is_pending;
}

/* Reads go first, and among equals a different one each time. */
static ISO_COLD int evict(const uint64_t *cells, uintptr_t word, uint64_t epoch)
{
    int victim = (int)(iso_mix(epoch) % CELLS);
    for (int i = 0; i < CELLS && iso_touch_writes(traits_of(load(&cells[victim])).touch); i++)
        victim = (victim + 1) % CELLS;
    uint64_t cell = load(&cells[victim]);
    if (cell != 0 && traits_of(cell).is_word && !(cell & OBSERVED))
        iso_shadow_listener.evicted((const char *)word + __builtin_ctzl(cell), record_of(cell));
    return victim;
}

static inline __attribute__((always_inline)) void
access_word(struct pass *pass, uint64_t *cells, uintptr_t word, unsigned bytes, bool keep)
{
    const struct iso_race_access *access = pass->access;
    uint64_t fresh = access->epoch << EPOCH_SHIFT | (uint64_t)access->site << SITE_SHIFT | bytes;
    int place = -1;
    int empty = -1;
    for (int i = CELLS; i-- > 0;) {
        uint64_t cell = load(&cells[i]);
        if (cell == 0) {
            empty = i;
            continue;
        }
        bool is_sibling = (cell | BYTES) == (fresh | BYTES) && !access->traits.is_word;
        if (!(cell & bytes) && !is_sibling)
            continue;
        if (is_sibling && (cell & bytes) == bytes)
            return;
        union iso_traits earlier = traits_of(cell);
        bool is_covered = (cell & BYTES & ~bytes) == 0;
        bool goes;
        if (is_sibling) {
            fresh |= cell & BYTES;
            goes = true;
        } else if (precedes(pass, cell, earlier)) {
            goes = is_covered && stands_for(access->traits, earlier);
        } else if (!iso_accesses_conflict(earlier, access->traits, (cell & BYTES) == bytes)) {
            goes = is_covered && continues(access->traits, earlier);
        } else {
            if (!pass->has_raced)
                iso_shadow_listener.race((const char *)word + __builtin_ctzl(cell & bytes),
                                         record_of(cell), access);
            pass->has_raced = true;
            goes = false;
        }
        if (goes && keep && place >= 0)
            store(&cells[place], 0);
        place = goes ? i : place;
    }
    if (keep)
        store(&cells[place >= 0   ? place
                     : empty >= 0 ? empty
                                  : evict(cells, word, access->epoch)],
              fresh);
}

void iso_shadow_access(const void *address, size_t bytes, const struct iso_race_access *access,
                       bool keep)
{
    struct pass pass = {access};
    uintptr_t start = (uintptr_t)address;
    uintptr_t end = start + bytes;
    if (access->site == 0 || access->epoch >> (64 - EPOCH_SHIFT))
        return;
    for (uintptr_t word = iso_round_down(start, 8); word < end;) {
        uint64_t *cells = cells_of(word, keep);
        uintptr_t stop = iso_min(end, iso_round_up(word + 1, CHUNK_SIZE));
        for (; cells && word < stop; word += 8, cells += CELLS)
            access_word(&pass, cells, word, bytes_within(word, start, end), keep);
        word = iso_max(word, stop);
    }
}

bool iso_shadow_covers(const void *address)
{
    return cells_of((uintptr_t)address, false) != NULL;
}

void iso_shadow_observe(const void *address, size_t bytes,
                        void (*visit)(const void *address, struct iso_record write))
{
    uintptr_t start = (uintptr_t)address;
    uint64_t *cells = cells_of(start, false);
    unsigned wanted = bytes_within(iso_round_down(start, 8), start, start + bytes);
    for (int i = 0; cells && i < CELLS; i++) {
        uint64_t cell = load(&cells[i]);
        if ((cell & wanted) && !(cell & OBSERVED) && iso_touch_writes(traits_of(cell).touch)) {
            visit(address, record_of(cell));
            __sync_bool_compare_and_swap(&cells[i], cell, cell | OBSERVED);
        }
    }
}

void iso_shadow_forget(const void *address, size_t bytes)
{
    uintptr_t end = (uintptr_t)address + bytes;
    for (uintptr_t word = iso_round_down((uintptr_t)address, 8); word < end;) {
        uint64_t *cells = cells_of(word, false);
        uintptr_t stop = iso_min(end, iso_round_up(word + 1, CHUNK_SIZE));
        size_t count = (stop - word + 7) / 8 * CELLS;
        if (cells && count == CHUNK_SIZE / 8 * CELLS)
            madvise(cells, count * sizeof *cells, MADV_DONTNEED);
        else
            for (size_t i = 0; cells && i < count; i++)
                if (load(&cells[i])) /* or it would commit the page */
                    store(&cells[i], 0);
        word = stop;
    }
}
