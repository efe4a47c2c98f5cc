#include "heap/remap.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

bool iso_remap(void *from, size_t bytes, void *to)
{
    return syscall(SYS_mremap, from, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, to) != -1;
}
