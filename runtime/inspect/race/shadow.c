#include "runtime/inspect/race/shadow.h"

#include <sys/mman.h>

#include "base/arith.h"
#include "base/log.h"
#include "base/os.h"
#include "base/own_calls.h"
#include "runtime/inspect/race/cells.h"

#define HUGE_PAGE (2 * ISO_MIB)

struct iso_shadow_listener iso_shadow_listener;

void *iso_cell_tables[1 << ISO_TABLE_BITS];

static struct iso_record record_of(uint64_t cell)
{
    return (struct iso_record){(cell >> ISO_SITE_SHIFT) % (1U << ISO_SITE_BITS),
                               cell >> ISO_EPOCH_SHIFT};
}

/* On huge pages where it can be: a program's random accesses are four times as sparse here. */
static ISO_COLD void *fill(void **entry, size_t bytes)
{
    void *found = __atomic_load_n(entry, __ATOMIC_ACQUIRE);
    if (found)
        return found;
    size_t slack = bytes > HUGE_PAGE ? HUGE_PAGE : 0;
    char *mapped = mmap(NULL, bytes + slack, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED)
        iso_fatal("the race detector cannot map its shadow of the program's memory: %m");
    if (slack && iso_huge_page_size() == HUGE_PAGE)
        (void)iso_madvise(mapped, bytes + slack, MADV_HUGEPAGE); /* it works without */
    void *fresh = slack ? (void *)iso_round_up((uintptr_t)mapped, slack) : mapped;
    found = __sync_val_compare_and_swap(entry, NULL, fresh);
    if (found)
        munmap(mapped, bytes + slack);
    return found ? found : fresh;
}

static inline uint64_t *cells_of(uintptr_t address, bool creates)
{
    uint64_t *cells = iso_cells_find(address);
    if (ISO_LIKELY(cells || !creates))
        return cells;
    uintptr_t chunk = address >> ISO_CHUNK_BITS;
    size_t entries = ISO_COUNT(iso_cell_tables);
    void **table = (void **)fill(&iso_cell_tables[(chunk >> ISO_TABLE_BITS) % entries],
                                 sizeof iso_cell_tables);
    fill(&table[chunk % entries], ISO_CELLS * ISO_CHUNK_SIZE);
    return iso_cells_find(address);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the atomics write */
bool iso_cells_claim(uint64_t *cells, int place, uint64_t cell)
{
    if (!__sync_bool_compare_and_swap(&cells[place], 0, cell))
        return false;
    for (int i = 0; i < ISO_CELLS; i++) {
        if (i != place && iso_cell_load(&cells[i])) {
            __sync_bool_compare_and_swap(&cells[place], cell, 0);
            return false;
        }
    }
    return true;
}

/* Returns whether any is in use. */
static inline bool load_cells(const uint64_t *cells, uint64_t *copies)
{
    uint64_t any = 0;
    for (int i = 0; i < ISO_CELLS; i++)
        any |= copies[i] = iso_cell_load(&cells[i]);
    return any != 0;
}

static inline unsigned bytes_within(uintptr_t word, uintptr_t start, uintptr_t end)
{
    return (ISO_CELL_BYTES << (iso_max(start, word) - word)) &
           (ISO_CELL_BYTES >> (word + 8 - iso_min(end, word + 8)));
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
        (cell | ISO_CELL_BYTES) == pass->preceding)
        return true;
    if (!iso_access_precedes(earlier, record_of(cell).epoch, cell & ISO_CELL_OBSERVED,
                             pass->access))
        return false;
    pass->preceding = cell | ISO_CELL_BYTES;
    return true;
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
    int victim = (int)(iso_mix(epoch) % ISO_CELLS);
    for (int i = 0;
         i < ISO_CELLS && iso_touch_writes(iso_cell_traits(iso_cell_load(&cells[victim])).touch);
         i++)
        victim = (victim + 1) % ISO_CELLS;
    uint64_t cell = iso_cell_load(&cells[victim]);
    union iso_traits traits = iso_cell_traits(cell);
    if (cell != 0 && traits.is_word && !(cell & ISO_CELL_OBSERVED))
        iso_shadow_listener.evicted((const char *)word + __builtin_ctzl(cell), record_of(cell));
    return victim;
}

static inline __attribute__((always_inline)) void
access_word(struct pass *pass, uint64_t *cells, uintptr_t word, unsigned bytes, bool keep)
{
    const struct iso_race_access *access = pass->access;
    uint64_t fresh =
        access->epoch << ISO_EPOCH_SHIFT | (uint64_t)access->site << ISO_SITE_SHIFT | bytes;
    int usual = iso_touch_writes(access->traits.touch) ? 0 : 1; /* for iso_cells_try_own */
    uint64_t seen[ISO_CELLS];
    while (!load_cells(cells, seen))
        if (!keep || iso_cells_claim(cells, usual, fresh))
            return;
    int place = -1;
    int empty = -1;
    for (int i = ISO_CELLS; i-- > 0;) {
        uint64_t cell = seen[i];
        if (cell == 0) {
            empty = i;
            continue;
        }
        bool is_sibling =
            (cell | ISO_CELL_BYTES) == (fresh | ISO_CELL_BYTES) && !access->traits.is_word;
        if (!(cell & bytes) && !is_sibling)
            continue;
        if (is_sibling && (cell & bytes) == bytes)
            return;
        union iso_traits earlier = iso_cell_traits(cell);
        bool is_covered = (cell & ISO_CELL_BYTES & ~bytes) == 0;
        bool goes;
        if (is_sibling) {
            fresh |= cell & ISO_CELL_BYTES;
            goes = true;
        } else if (precedes(pass, cell, earlier)) {
            goes = is_covered && iso_stands_for(access->traits, earlier);
        } else if (!iso_accesses_conflict(earlier, access->traits,
                                          (cell & ISO_CELL_BYTES) == bytes)) {
            goes = is_covered && continues(access->traits, earlier);
        } else {
            if (!pass->has_raced)
                iso_shadow_listener.race((const char *)word + __builtin_ctzl(cell & bytes),
                                         record_of(cell), access);
            pass->has_raced = true;
            goes = false;
        }
        if (goes && keep && place >= 0)
            iso_cell_store(&cells[place], 0);
        place = goes ? i : place;
    }
    if (keep && place != usual && iso_cell_load(&cells[usual]) == 0) {
        iso_cell_store(&cells[usual], fresh);
        if (place >= 0)
            iso_cell_store(&cells[place], 0);
    } else if (keep) {
        place = place >= 0 ? place : empty;
        iso_cell_store(&cells[place >= 0 ? place : evict(cells, word, access->epoch)], fresh);
    }
}

void iso_shadow_access(const void *address, size_t bytes, const struct iso_race_access *access,
                       bool keep)
{
    struct pass pass = {access};
    uintptr_t start = (uintptr_t)address;
    uintptr_t end = start + bytes;
    if (access->site == 0 || access->epoch >> (64 - ISO_EPOCH_SHIFT))
        return;
    for (uintptr_t word = iso_round_down(start, 8); word < end;) {
        uint64_t *cells = cells_of(word, keep);
        uintptr_t stop = iso_min(end, iso_round_up(word + 1, ISO_CHUNK_SIZE));
        for (; cells && word < stop; word += 8, cells += ISO_CELLS)
            access_word(&pass, cells, word, bytes_within(word, start, end), keep);
        word = iso_max(word, stop);
    }
}

void iso_shadow_prefetch(const void *address)
{
    __builtin_prefetch(iso_cells_find((uintptr_t)address), 1);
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
    for (int i = 0; cells && i < ISO_CELLS; i++) {
        uint64_t cell = iso_cell_load(&cells[i]);
        if ((cell & wanted) && !(cell & ISO_CELL_OBSERVED) &&
            iso_touch_writes(iso_cell_traits(cell).touch)) {
            visit(address, record_of(cell));
            __sync_bool_compare_and_swap(&cells[i], cell, cell | ISO_CELL_OBSERVED);
        }
    }
}

void iso_shadow_forget(const void *address, size_t bytes)
{
    uintptr_t end = (uintptr_t)address + bytes;
    for (uintptr_t word = iso_round_down((uintptr_t)address, 8); word < end;) {
        uint64_t *cells = cells_of(word, false);
        uintptr_t stop = iso_min(end, iso_round_up(word + 1, ISO_CHUNK_SIZE));
        size_t count = (stop - word + 7) / 8 * ISO_CELLS;
        if (cells && count == ISO_CHUNK_SIZE / 8 * ISO_CELLS)
            iso_madvise(cells, count * sizeof *cells, MADV_DONTNEED);
        else
            for (size_t i = 0; cells && i < count; i++)
                if (iso_cell_load(&cells[i])) /* or it would commit the page */
                    iso_cell_store(&cells[i], 0);
        word = stop;
    }
}
