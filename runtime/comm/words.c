#include "runtime/comm/words.h"

#include "runtime/comm/rma.h"

#define WORD sizeof(uint64_t)

void iso_words_store(void *dest, const void *source, size_t bytes)
{
    ISO_ASSERT(((uintptr_t)dest | (uintptr_t)source | bytes) % WORD == 0);
    for (size_t at = 0; at < bytes; at += WORD)
        iso_copy_word((char *)dest + at, (const char *)source + at, WORD);
}

void iso_words_get(int pe, void *dest, struct iso_place source, size_t bytes)
{
    ISO_ASSERT(((uintptr_t)dest | source.offset | bytes) % WORD == 0);
    for (size_t at = 0; at < bytes; at += WORD)
        iso_get(iso_default_context(), pe, (char *)dest + at, iso_place_plus(source, at), WORD,
                ISO_RMA_NONBLOCKING | ISO_RMA_MORE);
    if (!iso_mapped(pe, source))
        iso_complete_pe(iso_default_context(), pe);
}
