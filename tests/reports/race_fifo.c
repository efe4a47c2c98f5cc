/* One PE puts and then writes a line to a named pipe; the other reads the line, then the data. */
#include <limits.h>
#include <sys/stat.h>

#include "case.h"

static long data;
static int owner;

int main(int argc, char **argv)
{
    char path[PATH_MAX], line[8];
    owner = getpid();
    int me = start();
    snprintf(path, sizeof path, "%s.%d", argv[0], shmem_int_g(&owner, 0));
    NEED(me == 1 || mkfifo(path, 0600) == 0);
    shmem_barrier_all();
    FILE *stream = fopen(path, me == 0 ? "w" : "r");
    NEED(stream);
    if (me == 0) {
        shmem_long_p(&data, 1, 1); /* @first */
        shmem_quiet();
        NEED(fputs("go\n", stream) >= 0);
    } else {
        NEED(GIVEN("racy") || fgets(line, sizeof line, stream));
        NEED(data == 1 || GIVEN("racy"));
        while (fgets(line, sizeof line, stream)) {
        }
    }
    NEED(fclose(stream) == 0 && (me == 1 || unlink(path) == 0));
    return finish();
}
