#include "base/symbols.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct link_map *module_of(const void *address)
{
    Dl_info info;
    struct link_map *module = NULL;
    return dladdr1(address, &info, (void **)&module, RTLD_DL_LINKMAP) ? module : NULL;
}

const char *iso_module_name(const void *address)
{
    const struct link_map *module = module_of(address);
    return module ? module->l_name : NULL;
}

static pid_t start_addr2line(char *path, uintptr_t offset, int output)
{
    char number[24];
    snprintf(number, sizeof number, "%#lx", offset);
    char *arguments[] = {"addr2line", "-Cfip", "-e", path, number, NULL};
    char *environment[] = {NULL}; /* nothing preloaded */
    posix_spawn_file_actions_t actions;
    pid_t child = -1;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return -1;
    if (posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) != 0 ||
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) != 0 ||
        posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environment) != 0)
        child = -1;
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

/* The innermost of the inlined frames that is not in Isoheap's own headers. */
static void read_frame(FILE *lines, char *frame, size_t room)
{
    char line[1024];
    while (fgets(line, sizeof line, lines)) {
        const char *inlined = strstr(line, "(inlined by) ");
        const char *start = inlined ? inlined + strlen("(inlined by) ") : line;
        const char *note = strstr(start, " (discriminator");
        int length = (int)(note ? (size_t)(note - start) : strcspn(start, "\n"));
        bool ours = strstr(start, "isoheap/inline.h") || strstr(start, "isoheap/generics.h");
        if (strstr(start, "??") || strstr(start, ":?"))
            length = start[0] == '?' ? 0 : (int)strcspn(start, " "); /* only the function */
        if (!frame[0] && !ours)
            snprintf(frame, room, "%.*s", length, start);
    }
}

static void find_frame(char *path, uintptr_t offset, char *frame, size_t room)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    pid_t child = start_addr2line(path, offset, ends[1]);
    close(ends[1]);
    FILE *lines = fdopen(ends[0], "r");
    if (lines) {
        read_frame(lines, frame, room);
        fclose(lines);
    } else {
        close(ends[0]);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
}

void iso_text_add_call_site(struct iso_text *text, const void *return_address)
{
    const char *call = (const char *)return_address - 1;
    const struct link_map *module = module_of(call);
    if (!module) {
        iso_text_add(text, "%p", (const void *)call);
        return;
    }
    char path[PATH_MAX] = "";
    snprintf(path, sizeof path, "%s", module->l_name);
    if (!path[0] && readlink("/proc/self/exe", path, sizeof path - 1) < 0)
        snprintf(path, sizeof path, "the executable");

    char frame[512] = "";
    uintptr_t offset = (uintptr_t)call - module->l_addr;
    find_frame(path, offset, frame, sizeof frame);
    if (strchr(frame, ':'))
        iso_text_add(text, "%s", frame);
    else
        iso_text_add(text, "%s%s%s+%#lx (build with -g for lines)", frame, frame[0] ? " at " : "",
                     basename(path), offset);
}
