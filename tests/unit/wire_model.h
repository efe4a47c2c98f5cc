/* Gives records to the decoder, and to a second one that works a byte at a time. They must agree on
 * the verdict, the memory and the answers. */
#ifndef TESTS_WIRE_MODEL_H
#define TESTS_WIRE_MODEL_H

#include "transport/decode.h"

/* The node has two PEs, and the receiver is the first. It does not map the other's globals. The
 * relocated constants are as large as the globals, whose further spans are empty. */
#define MODEL_HEAP_SIZE ((size_t)20000)
#define MODEL_ARENA_SIZE ((size_t)256)
#define MODEL_GLOBALS_SIZE ((size_t)61)

/* Returns what iso_decode did. A disagreement aborts. */
const char *model_decode(const void *records, size_t bytes);

#endif
