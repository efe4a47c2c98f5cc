/* Prints how often the job's PEs open the named file while this one starts. */
#include "check.h"

#include <sys/inotify.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    /* Closes are watched too, as the kernel merges equal events that follow each other. */
    int events = inotify_init1(IN_NONBLOCK);
    CHECK(argc == 2 && events >= 0 && inotify_add_watch(events, argv[1], IN_OPEN | IN_CLOSE) >= 0);
    shmem_init();
    int opens = 0;
    for (struct inotify_event event; read(events, &event, sizeof event) == sizeof event;)
        opens += (event.mask & IN_OPEN) != 0;
    printf("%d\n", opens);
    shmem_finalize();
    return 0;
}
