/* Copies of the library's records that another thread or PE may be using meanwhile. Each 8-byte
 * word is read or written atomically, which a plain copy does not promise; the record as a whole is
 * not. Sizes and addresses are multiples of 8. */
#ifndef ISO_WORDS_H
#define ISO_WORDS_H

#include "base/memory.h"

void iso_words_store(void *dest, const void *source, size_t bytes);

/* Blocks. It travels on the default context. */
void iso_words_get(int pe, void *dest, struct iso_place source, size_t bytes);

#endif
