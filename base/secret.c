#include "base/secret.h"

#include <string.h>
#include <sys/mman.h>

#include "base/log.h"
#include "base/own_calls.h"

void *iso_secret_allocate(size_t bytes)
{
    void *secret = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (secret == MAP_FAILED)
        return NULL;
    if (iso_madvise(secret, bytes, MADV_DONTDUMP) != 0 ||
        iso_madvise(secret, bytes, MADV_WIPEONFORK) != 0) /* before Linux 4.14 */
        iso_debug("a key may reach children or core files: madvise: %m");
    return secret;
}

void iso_secret_free(void *secret, size_t bytes)
{
    if (secret) {
        explicit_bzero(secret, bytes);
        munmap(secret, bytes);
    }
}
