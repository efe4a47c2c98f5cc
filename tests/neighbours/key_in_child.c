/* The node's secret key, which this program's getrandom chooses, does not reach a child. */
#include "neighbour.h"

#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define MARK 0x5a
#define LONGEST_SEARCHED (16 << 20)

/* The key is drawn in four words. Half of each is marked. */
ssize_t getrandom(void *buffer, size_t bytes, unsigned flags)
{
    char *word = buffer;
    ssize_t result = syscall(SYS_getrandom, buffer, bytes, flags);
    if (bytes == sizeof(uint64_t))
        word[1] = word[2] = word[5] = word[6] = MARK;
    return result;
}

static bool is_key(const char *bytes)
{
    for (const char *word = bytes; word < bytes + 32; word += sizeof(uint64_t))
        if (word[1] != MARK || word[2] != MARK || word[5] != MARK || word[6] != MARK)
            return false;
    return true;
}

/* Stacks, where libsodium and the loader may have left anything, are not searched. */
static int count_keys(void)
{
    int count = 0;
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps != NULL);
    for (bool follows_guard = false; fgets(line, sizeof line, maps);) {
        char *rest;
        uintptr_t start = strtoull(line, &rest, 16);
        uintptr_t end = strtoull(rest + 1, &rest, 16);
        bool is_stack = strstr(rest, "[stack]") || (follows_guard && end - start >= 128 << 10);
        if (!is_stack && strncmp(rest, " rw", 3) == 0 && end - start <= LONGEST_SEARCHED &&
            !strstr(rest, "memfd:"))
            for (uintptr_t at = start; at + 32 <= end; at += sizeof(uint64_t))
                count += is_key((const char *)at);
        follows_guard = strncmp(rest, " ---", 4) == 0;
    }
    fclose(maps);
    return count;
}

int main(void)
{
    int status;
    shmem_init();
    exchange();
    CHECK(count_keys() > 0);
    pid_t child = fork();
    if (child == 0)
        _exit(count_keys());
    CHECK(waitpid(child, &status, 0) == child);
    CHECK_EQUAL(status, 0);
    finish();
    return 0;
}
