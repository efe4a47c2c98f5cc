/* Gives records to the batch decoder, and to a second one that works a byte at a time. They must
 * agree on the verdict, the memory and the replies, and a refusal must change nothing. */
#ifndef TESTS_WIRE_MODEL_H
#define TESTS_WIRE_MODEL_H

#include "transport/wire.h"

/* The relocated constants are as large as the globals, whose further spans are empty. */
#define MODEL_HEAP_SIZE ((size_t)20000)
#define MODEL_ARENA_SIZE ((size_t)256)
#define MODEL_GLOBALS_SIZE ((size_t)61)

/* Two requests are open, which await this many bytes. */
#define MODEL_FIRST_AWAITED 8
#define MODEL_SECOND_AWAITED 3

/* Returns what iso_wire_apply did. A disagreement aborts. */
const char *model_apply(const void *records, size_t bytes);

#endif
