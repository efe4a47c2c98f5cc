#include "base/parked.h"

#include <dirent.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/fortran.h"
#include "base/os.h"

struct path {
    char chars[64];
};

static struct path file_of(uint64_t thread, const char *name)
{
    struct path path;
    snprintf(path.chars, sizeof path.chars, "/proc/self/task/%u/%s", (unsigned)thread, name);
    return path;
}

/* Linux keeps a main thread that has ended until the others have. */
static bool has_ended(uint64_t thread)
{
    char text[256];
    return thread == (uint64_t)getpid() &&
           iso_read_text(file_of(thread, "status").chars, text, sizeof text) &&
           strstr(text, "\nState:\tZ");
}

static bool is_parked(uint64_t thread)
{
    char text[256];
    if (has_ended(thread))
        return true;
    if (!iso_read_text(file_of(thread, "comm").chars, text, sizeof text) ||
        strncmp(text, ISO_THREAD_PREFIX, strlen(ISO_THREAD_PREFIX)) == 0 ||
        !iso_read_text(file_of(thread, "syscall").chars, text, sizeof text))
        return false;
    enum {
        CALL,
        WORD,
        OPERATION,
        VALUE,
        TIMEOUT,
        FIELDS
    };
    uint64_t fields[FIELDS];
    char *at = text;
    for (int i = 0; i < FIELDS; i++)
        fields[i] = strtoull(at, &at, 0);
    int command = (int)fields[OPERATION] & FUTEX_CMD_MASK;
    if (fields[CALL] != SYS_futex || (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) ||
        fields[TIMEOUT] != 0)
        return false;
    /* Another process may wake a shared futex, unless it is pthread_join's: that holds a thread. */
    return (fields[OPERATION] & FUTEX_PRIVATE_FLAG) ||
           access(file_of(fields[VALUE], "").chars, F_OK) == 0;
}

bool iso_thread_is_parked(uint64_t thread, uint64_t *sleeps)
{
    return thread > 0 && is_parked(thread) &&
           iso_read_number(file_of(thread, "status").chars, "\nvoluntary_ctxt_switches:", sleeps);
}

int iso_parked_threads(uint64_t *digest)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return 0;
    int count = 0;
    uint64_t previous = *digest;
    *digest = 0;
    for (const struct dirent *entry; (entry = readdir(threads));) {
        uint64_t thread = strtoull(entry->d_name, NULL, 10);
        uint64_t sleeps;
        if (iso_thread_is_parked(thread, &sleeps)) {
            count++;
            *digest += iso_mix(iso_mix(thread) + sleeps);
        }
    }
    closedir(threads);
    return *digest == previous ? count : 0;
}

/* A handler could run on a sleeping thread. Those for faults, such as UCX's, could not. */
static bool handles_signals(void)
{
    sigset_t sent = iso_sent_signals();
    if (iso_is_fortran_program()) { /* whose runtime prints a backtrace for these, and dies */
        sigdelset(&sent, SIGQUIT);
        sigdelset(&sent, SIGXCPU);
        sigdelset(&sent, SIGXFSZ);
    }
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action;
        if (sigismember(&sent, signal) == 1 && sigaction(signal, NULL, &action) == 0 &&
            action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
            return true;
    }
    return false;
}

bool iso_other_threads_are_parked(void)
{
    int threads = iso_thread_count();
    if (threads <= 1 || handles_signals())
        return threads == 1;
    uint64_t digest = 0;
    for (uint64_t end = iso_now() + 50 * ISO_MS; iso_now() < end; iso_nap(ISO_MS))
        if (iso_parked_threads(&digest) == iso_thread_count() - 1)
            return true;
    return false;
}
