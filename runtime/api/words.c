/* Streams of words and short puts to other nodes. Each routine here takes its arguments in
 * registers, adds a record to an open batch if it can, and otherwise goes on to its general form.
 */
#include "runtime/api/api.h"
#include "runtime/comm/fast_path.h"

static __attribute__((noinline)) void put(shmem_ctx_t ctx, void *dest, uint64_t bits, int pe,
                                          uint32_t width)
{
    uint64_t source;
    iso_word_store(&source, width, bits);
    iso_api_put_bytes(ctx, dest, &source, 1, pe, (struct iso_form){width, 0});
}

void iso_api_put64(shmem_ctx_t ctx, void *dest, uint64_t bits, int pe)
{
    if (!iso_fast_append_update(ctx, dest, pe, ISO_ATOMIC_SET, 8, bits))
        put(ctx, dest, bits, pe, 8);
}

void iso_api_put32(shmem_ctx_t ctx, void *dest, uint64_t bits, int pe)
{
    if (!iso_fast_append_update(ctx, dest, pe, ISO_ATOMIC_SET, 4, bits))
        put(ctx, dest, bits, pe, 4);
}

static __attribute__((noinline)) void update(shmem_ctx_t ctx, void *word, uint64_t operand, int pe,
                                             enum iso_atomic_op op, unsigned width)
{
    iso_api_atomic(ctx, NULL, word, &(struct iso_atomic){op, width, operand, 0}, pe);
}

void iso_api_update64(shmem_ctx_t ctx, void *word, uint64_t operand, int pe, enum iso_atomic_op op)
{
    if (!iso_fast_append_update(ctx, word, pe, op, 8, operand))
        update(ctx, word, operand, pe, op, 8);
}

void iso_api_update32(shmem_ctx_t ctx, void *word, uint64_t operand, int pe, enum iso_atomic_op op)
{
    if (!iso_fast_append_update(ctx, word, pe, op, 4, operand))
        update(ctx, word, operand, pe, op, 4);
}

void iso_api_put(shmem_ctx_t ctx, void *dest, const void *source, size_t count, int pe,
                 struct iso_form form)
{
    size_t bytes = iso_saturating_mul(count, form.width);
    bool is_appended =
        iso_network && source &&
        (bytes == 8
             ? iso_fast_append_update(ctx, dest, pe, ISO_ATOMIC_SET, 8, iso_bits_of(source, 8))
             : iso_wire_is_short(bytes) && iso_fast_append_short_put(ctx, dest, source, bytes, pe));
    if (!is_appended)
        iso_api_put_bytes(ctx, dest, source, count, pe, form);
}

void iso_api_get_nonblocking(shmem_ctx_t ctx, void *dest, const void *source, size_t count, int pe,
                             struct iso_form form)
{
    if (!iso_network || iso_saturating_mul(count, form.width) != 8 ||
        !iso_fast_append_get(ctx, dest, source, pe, 8))
        iso_api_get(ctx, dest, source, count, pe, form);
}
