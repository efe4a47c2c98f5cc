/* The heap and the globals where pages have `number` bytes. */
#include "../mistakes/cases.h"

#include <shmemx.h>

#define MIB ((size_t)1 << 20)

/* The emulator leaves a page out of /proc/self/maps if both the file and the variables end in it.
 */
char beyond_the_file[MIB];

void memory_is_shared_and_reused(void)
{
    shmemx_heap_info_t info;
    CHECK_EQUAL(getpagesize(), number);
    CHECK(shmemx_heap_info(&info) == 0);
    CHECK_EQUAL(info.page_size, number);

    long *theirs = shmem_ptr(&word, last - me);
    CHECK(theirs);
    *theirs = 100 + me;
    shmem_barrier_all();
    CHECK_EQUAL(word, 100 + last - me);

    size_t bytes = 40 * MIB + 4096; /* enough to be given back, and ending inside a page */
    char *first = shmem_malloc(bytes);
    char *after = shmem_malloc(64);
    CHECK(first && after);
    first[0] = first[bytes / 2] = first[bytes - 1] = after[0] = 1;
    shmem_free(first);
    char *again = shmem_calloc(bytes, 1);
    CHECK(again == first && !again[0] && !again[bytes / 2] && !again[bytes - 1] && after[0]);
}
