#include "transport/decode.h"

#define WORD_RECORD (ISO_WIRE_NEAR_SIZE + sizeof(uint64_t))
#define RANGE_HEAD (ISO_WIRE_NEAR_SIZE + sizeof(uint32_t))
#define RECORDS_AHEAD 24 /* far enough to cover a miss in every cache */

#define CUT_SHORT "a record is cut short"

struct reader {
    const char *at;
    const char *end;
};

struct record {
    unsigned kind;
    size_t width;
    unsigned rank;
    struct iso_place place;
};

/* NULL if there are not that many bytes. */
static inline const char *take(struct reader *reader, size_t bytes)
{
    if (ISO_UNLIKELY((size_t)(reader->end - reader->at) < bytes))
        return NULL;
    reader->at += bytes;
    return reader->at - bytes;
}

static inline struct record near_record(uint64_t head)
{
    return (struct record){
        .kind = head & ISO_WIRE_KIND_MASK,
        .width = head & ISO_WIRE_WIDE ? 8 : 4,
        .rank = (head >> 8) % (1U << ISO_WIRE_RANK_BITS),
        .place = {(head >> ISO_WIRE_OFFSET_SHIFT) % ISO_WIRE_NEAR_LIMIT,
                  head & ISO_WIRE_GLOBALS ? ISO_REGION_GLOBALS : ISO_REGION_HEAP},
    };
}

/* NULL unless all the bytes are in a region that is mapped here. */
static inline char *locate(const struct iso_node_memory *memory, const struct record *record,
                           size_t bytes)
{
    if (ISO_UNLIKELY(record->rank >= memory->ranks ||
                     !iso_fits(record->place.offset, bytes, memory->sizes[record->place.region])))
        return NULL;
    char *base = memory->bases[record->rank][record->place.region];
    return base ? base + record->place.offset : NULL;
}

static inline char *answer(struct iso_answers *answers, size_t bytes)
{
    if (ISO_UNLIKELY((size_t)(answers->limit - answers->cursor) < bytes))
        answers->make_room(answers, bytes);
    answers->cursor += bytes;
    return answers->cursor - bytes;
}

/* Atomics cannot overlap their cache misses, and others only a few, so a later record's is started
 * now. This guesses that the records between have this one's size, and a wrong guess costs only the
 * prefetch. gcc would drop a call that it did not inline, as having no effect. */
static inline __attribute__((always_inline)) void
prefetch_ahead(const struct iso_node_memory *memory, const char *at, const char *end, size_t size,
               bool writes)
{
    if ((size_t)(end - at) < RECORDS_AHEAD * size + sizeof(uint64_t))
        return;
    struct record record = near_record(le64toh(iso_wire_read_word(at + RECORDS_AHEAD * size, 8)));
    if (record.rank >= memory->ranks)
        return;
    const void *target =
        (void *)((uintptr_t)memory->bases[record.rank][record.place.region] + record.place.offset);
    if (writes)
        __builtin_prefetch(target, 1);
    else
        __builtin_prefetch(target, 0);
}

/* Applies a run of the commonest records: puts, adds and gets of an aligned long. */
static const char *apply_longs(const struct iso_node_memory *memory, struct iso_answers *answers,
                               const char *at, const char *end)
{
    const unsigned add = ISO_WIRE_UPDATE + ISO_ATOMIC_ADD;
    size_t records = 0;
    for (; (size_t)(end - at) >= WORD_RECORD; records++) {
        uint64_t head = le64toh(iso_wire_read_word(at, 8));
        struct record record = near_record(head);
        iso_word64 *word = (iso_word64 *)locate(memory, &record, 8);
        if ((head & (ISO_WIRE_WIDE | ISO_WIRE_FAR)) != ISO_WIRE_WIDE || !word ||
            (uintptr_t)word % 8)
            break;
        uint64_t operand = iso_wire_read_word(at + ISO_WIRE_NEAR_SIZE, 8);
        if (record.kind == ISO_WIRE_PUT_WORD) {
            prefetch_ahead(memory, at, end, WORD_RECORD, true);
            __atomic_store_n(word, operand, __ATOMIC_RELEASE);
            at += WORD_RECORD;
        } else if (record.kind == ISO_WIRE_GET_WORD) {
            prefetch_ahead(memory, at, end, ISO_WIRE_NEAR_SIZE, false);
            iso_wire_write_word(answer(answers, 8), __atomic_load_n(word, __ATOMIC_ACQUIRE), 8);
            at += ISO_WIRE_NEAR_SIZE;
        } else if (record.kind == add) {
            prefetch_ahead(memory, at, end, WORD_RECORD, true);
            __atomic_fetch_add(word, operand, __ATOMIC_ACQ_REL);
            at += WORD_RECORD;
        } else {
            break;
        }
    }
    answers->records += records;
    return at;
}

/* Applies a run of short puts and gets. */
static const char *apply_shorts(const struct iso_node_memory *memory, struct iso_answers *answers,
                                const char *at, const char *end)
{
    size_t records = 0;
    for (; (size_t)(end - at) >= RANGE_HEAD; records++) {
        uint64_t head = le64toh(iso_wire_read_word(at, 8));
        struct record record = near_record(head);
        size_t bytes = iso_wire_read_word(at + ISO_WIRE_NEAR_SIZE, sizeof(uint32_t));
        size_t size = RANGE_HEAD + (record.kind == ISO_WIRE_PUT ? bytes : 0);
        char *start = locate(memory, &record, bytes);
        if ((record.kind != ISO_WIRE_PUT && record.kind != ISO_WIRE_GET) || (head & ISO_WIRE_FAR) ||
            !iso_wire_is_short(bytes) || !start || size > (size_t)(end - at))
            break;
        prefetch_ahead(memory, at, end, size, record.kind == ISO_WIRE_PUT);
        if (record.kind == ISO_WIRE_PUT) {
            __atomic_thread_fence(__ATOMIC_RELEASE); /* records do not say where a fence stood */
            iso_wire_unpack_short(start, at + RANGE_HEAD, bytes);
        } else {
            iso_wire_unpack_short(answer(answers, bytes), start, bytes);
        }
        at += size;
    }
    answers->records += records;
    return at;
}

static const char *apply_word(struct iso_answers *answers, const struct record *record, char *word,
                              struct reader *reader)
{
    size_t width = record->width;
    struct iso_atomic atomic = {record->kind % ISO_ATOMIC_OP_COUNT, (unsigned)width};
    size_t operands = atomic.op == ISO_ATOMIC_COMPARE_SWAP ? 2 : atomic.op != ISO_ATOMIC_FETCH;
    const char *values = take(reader, operands * width);
    if (!values)
        return CUT_SHORT;
    if (record->kind == ISO_WIRE_GET_WORD) {
        iso_copy(answer(answers, width), word, width);
        return NULL;
    }
    if (record->kind == ISO_WIRE_PUT_WORD) {
        __atomic_thread_fence(__ATOMIC_RELEASE);
        iso_copy(word, values, width);
        return NULL;
    }
    if (record->kind == ISO_WIRE_FETCH + ISO_ATOMIC_SET)
        return "a record is of no known kind";
    if (!iso_atomic_can_reach(word, width))
        return "an atomic's word is misaligned";
    if (operands > 0)
        atomic.operand = iso_wire_read_word(values, width);
    if (operands > 1)
        atomic.expected = iso_wire_read_word(values + width, width);
    uint64_t old = iso_atomic_apply(word, &atomic);
    if (record->kind >= ISO_WIRE_FETCH)
        iso_wire_write_word(answer(answers, width), old, width);
    return NULL;
}

/* Reads what follows the place. `far` becomes the layout at the target, and *extent its span. */
static const char *read_range(const struct record *record, struct reader *reader,
                              struct iso_strides *far, size_t *extent)
{
    const char *field = take(reader, sizeof(uint32_t));
    if (!field)
        return CUT_SHORT;
    size_t length = *extent = iso_wire_read_word(field, sizeof(uint32_t));
    *far = (struct iso_strides){length, length, length, 1};
    bool strided = record->kind == ISO_WIRE_PUT_STRIDED || record->kind == ISO_WIRE_GET_STRIDED;
    size_t longest = strided ? ISO_WIRE_MAX_DATA : ISO_WIRE_MAX_PAYLOAD;
    if (length == 0 || (length > longest && record->kind != ISO_WIRE_KEY))
        return "a record's length is out of range";
    if (!strided)
        return NULL;

    struct iso_wire_stride stride;
    if (!(field = take(reader, sizeof stride)))
        return CUT_SHORT;
    memcpy(&stride, field, sizeof stride);
    if (stride.block == 0 || length % stride.block != 0)
        return "a strided record has a partial block";
    *far = (struct iso_strides){stride.block, stride.block, stride.block, length / stride.block};
    *(record->kind == ISO_WIRE_PUT_STRIDED ? &far->dest : &far->source) = stride.stride;
    *extent = iso_saturating_add(iso_saturating_mul(far->count - 1, stride.stride), stride.block);
    return NULL;
}

static const char *apply_range(struct iso_answers *answers, const struct record *record,
                               char *start, const struct iso_strides *far, struct reader *reader)
{
    size_t length = far->block * far->count;
    if (record->kind == ISO_WIRE_PUT || record->kind == ISO_WIRE_PUT_STRIDED) {
        const char *data = take(reader, length);
        if (!data)
            return CUT_SHORT;
        __atomic_thread_fence(__ATOMIC_RELEASE); /* records do not say where a fence stood */
        iso_copy_strided(start, data, far);
    } else if (record->kind == ISO_WIRE_KEY) {
        struct iso_wire_key key = {0};
        answers->pack_key(answers, start, length, &key);
        memcpy(answer(answers, sizeof key), &key, sizeof key);
    } else if (length > ISO_WIRE_MAX_DATA) {
        answers->add_payload(answers, start, length);
    } else {
        iso_copy_strided(answer(answers, length), start, far);
    }
    return NULL;
}

static const char *read_place(struct reader *reader, struct record *record)
{
    uint64_t head = 0;
    const char *field = take(reader, ISO_WIRE_NEAR_SIZE);
    if (!field)
        return CUT_SHORT;
    memcpy(&head, field, ISO_WIRE_NEAR_SIZE);
    head = le64toh(head);
    *record = near_record(head);
    if (record->kind >= ISO_WIRE_KIND_COUNT)
        return "a record is of no known kind";
    if (!(head & ISO_WIRE_FAR))
        return NULL;
    if (record->place.offset >= ISO_REGION_COUNT)
        return "a record names no region";
    if (!(field = take(reader, sizeof(uint64_t))))
        return CUT_SHORT;
    record->place =
        (struct iso_place){iso_wire_read_word(field, 8), (unsigned)record->place.offset};
    return NULL;
}

static bool only_reads(unsigned kind)
{
    return kind == ISO_WIRE_GET_WORD || kind == ISO_WIRE_FETCH + ISO_ATOMIC_FETCH ||
           kind == ISO_WIRE_GET || kind == ISO_WIRE_GET_STRIDED;
}

static const char *apply(const struct iso_node_memory *memory, struct iso_answers *answers,
                         struct reader *reader)
{
    struct record record;
    struct iso_strides far;
    const char *fault = read_place(reader, &record);
    if (fault)
        return fault;
    answers->records++;
    size_t extent = record.width;
    if (record.kind >= ISO_WIRE_PUT && (fault = read_range(&record, reader, &far, &extent)))
        return fault;

    if (record.place.region == ISO_REGION_RELOCATED && !only_reads(record.kind))
        return "a record would write to constants";
    if (record.kind == ISO_WIRE_KEY) {
        /* Only its owner knows that a page is pinned. The range may overhang the region's end. */
        size_t size = memory->sizes[record.place.region];
        if (record.rank != memory->own_rank)
            return "a record asks for another PE's key";
        if (record.place.offset < size)
            far.block = extent = iso_min(extent, size - record.place.offset);
    }
    char *start = locate(memory, &record, extent);
    if (!start)
        return "a record leaves its region";
    return record.kind < ISO_WIRE_PUT ? apply_word(answers, &record, start, reader)
                                      : apply_range(answers, &record, start, &far, reader);
}

const char *iso_decode(const struct iso_node_memory *memory, struct iso_answers *answers,
                       const char *records, size_t bytes)
{
    struct reader reader = {records, records + bytes};
    const char *fault = NULL;
    while (!fault && reader.at < reader.end) {
        const char *before = reader.at;
        reader.at = apply_longs(memory, answers, reader.at, reader.end);
        reader.at = apply_shorts(memory, answers, reader.at, reader.end);
        if (reader.at == before) {
            fault = apply(memory, answers, &reader);
            prefetch_ahead(memory, reader.at, reader.end, (size_t)(reader.at - before), true);
        }
    }
    return fault;
}

char *iso_decode_put(const struct iso_node_memory *memory, const char *record, size_t bytes,
                     size_t length)
{
    struct reader reader = {record, record + bytes};
    struct record put;
    struct iso_strides far;
    size_t extent;
    bool is_put = !read_place(&reader, &put) && put.kind == ISO_WIRE_PUT &&
                  put.place.region != ISO_REGION_RELOCATED &&
                  !read_range(&put, &reader, &far, &extent);
    return is_put && extent == length && reader.at == reader.end ? locate(memory, &put, length)
                                                                 : NULL;
}
