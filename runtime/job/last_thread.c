#include "runtime/job/last_thread.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "base/os.h"
#include "runtime/comm/threads.h"
#include "runtime/exit/global_exit.h"

static void *exit_after_program(void *unused)
{
    while (iso_threads_count() > 1) /* Linux still counts the main one */
        iso_nap(10 * ISO_MS);
    if (iso_global_exit_claim())
        exit(EXIT_SUCCESS);
    return unused;
}

static void note_end_of_main_thread(void *unused)
{
    (void)unused;
    pthread_t thread;
    if (iso_thread_start("last", exit_after_program, NULL, &thread) != ISO_OK)
        iso_say("warning: the process will outlive the program's threads: %s", iso_failure());
}

void iso_last_thread_follow_main(void)
{
    static pthread_key_t key;
    if (syscall(SYS_gettid) == getpid() && pthread_key_create(&key, note_end_of_main_thread) == 0)
        pthread_setspecific(key, &key);
}
