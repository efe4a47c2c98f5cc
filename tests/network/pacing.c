/* PE 0 sends to PE 1 in the way that the argument names. The test reads the profile. */
#include "check.h"

#include <shmemx.h>
#include <string.h>

enum {
    TURNS = 200,
    STREAM = 500000
};

static long word;

static void store(const void *message, size_t bytes, int source, void *unused)
{
    (void)source, (void)unused;
    memcpy(&word, message, bytes);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    shmem_init();
    shmemx_am_t am;
    CHECK(shmemx_am_create(SHMEM_TEAM_WORLD, store, NULL, &am) == 0);
    int is_lone = strncmp(argv[1], "lone_", 5) == 0;
    long count = is_lone ? TURNS : STREAM;
    int by_message = strstr(argv[1], "messages") != NULL;
    for (long i = 1; i <= count; i++) {
        if (shmem_my_pe() == 0 && by_message)
            shmemx_am_send(am, &i, sizeof i, 1);
        else if (shmem_my_pe() == 0)
            shmem_long_p(&word, i, 1);
        if (is_lone)
            shmem_barrier_all();
    }
    shmemx_am_destroy(am);
    shmem_barrier_all();
    CHECK(shmem_my_pe() == 0 || word == count);
    shmem_finalize();
    return 0;
}
