/* SHPALLOC, SHPCLMOVE and SHPDEALLC: the heap calls, with codes for mistakes that are fatal in C.
 * Equal arguments get the same code on every PE, so a refused call needs no exchange. */
#include "base/log.h"
#include "runtime/api/fortran/binding.h"
#include "runtime/job/memory.h"

#define WORD_SIZE 4

enum code {
    DONE = 0,
    MOVED = 1,
    BAD_LENGTH = -1,
    NO_MEMORY = -2,
    OUTSIDE_HEAP = -3,
    ALREADY_FREE = -4,
    INSIDE_BLOCK = -5,
};

static enum code judge_block(intptr_t address)
{
    static const enum code codes[] = {
        [ISO_BLOCK_START] = DONE,
        [ISO_OUTSIDE_HEAP] = OUTSIDE_HEAP,
        [ISO_IN_FREE_SPACE] = ALREADY_FREE,
        [ISO_INSIDE_BLOCK] = INSIDE_BLOCK,
    };
    return iso_is_initialized() ? codes[iso_memory_classify((void *)address)] : OUTSIDE_HEAP;
}

/* For a call that does not reach the heap. It is still counted, and still needs a running job. */
static enum code refuse(enum code code, intptr_t address, int words, bool must_succeed)
{
    iso_call_begin();
    if (must_succeed && code == BAD_LENGTH)
        iso_fatal("length is %d (error %d); pass a number of 32-bit words above 0", words, code);
    if (must_succeed)
        iso_fatal("addr (%p) %s (error %d); pass a pointer that shpalloc set, and free it once",
                  (void *)address,
                  code == OUTSIDE_HEAP   ? "is outside the symmetric heap"
                  : code == ALREADY_FREE ? "was already freed, or never allocated"
                                         : "is not the start of its block",
                  code);
    iso_call_end();
    return code;
}

static enum code out_of_memory(int words, bool must_succeed)
{
    if (must_succeed)
        iso_fatal("the symmetric heap has no room for %d words (error %d); ask for less, or raise "
                  "SHMEM_SYMMETRIC_SIZE",
                  words, NO_MEMORY);
    return NO_MEMORY;
}

int iso_fortran_allocate(intptr_t *address, int words, bool must_succeed)
{
    if (words <= 0)
        return refuse(BAD_LENGTH, 0, words, must_succeed);
    void *block = iso_api_malloc((size_t)words * WORD_SIZE, 0);
    if (!block)
        return out_of_memory(words, must_succeed);
    *address = (intptr_t)block;
    return DONE;
}

int iso_fortran_resize(intptr_t *address, int words, bool must_succeed)
{
    enum code code = words <= 0 ? BAD_LENGTH : judge_block(*address);
    if (code != DONE)
        return refuse(code, *address, words, must_succeed);
    void *block = iso_api_realloc((void *)*address, (size_t)words * WORD_SIZE);
    if (!block)
        return out_of_memory(words, must_succeed);
    code = (intptr_t)block == *address ? DONE : MOVED;
    *address = (intptr_t)block;
    return code;
}

int iso_fortran_free(intptr_t address, bool must_succeed)
{
    enum code code = judge_block(address);
    if (code != DONE)
        return refuse(code, address, 0, must_succeed);
    iso_api_realloc((void *)address, 0);
    return DONE;
}
