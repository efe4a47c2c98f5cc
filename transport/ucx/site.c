#include "transport/ucx/site.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool file_sets(const char *folder, const char *variable)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/ucx.conf", folder);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *line = NULL;
    size_t room = 0;
    bool found = false;
    while (!found && getline(&line, &room, file) > 0) {
        const char *name = line + strspn(line, BYTE_ORDER_MARK " \t");
        found = strcspn(name, " \t=:") == strlen(variable) &&
                strncmp(name, variable, strlen(variable)) == 0;
    }
    free(line);
    fclose(file);
    return found;
}

bool iso_ucx_site_sets(const char *variable)
{
    const char *folders[] = {"/etc/ucx",     ISO_UCX_FOLDER "/../etc", ISO_UCX_FOLDER "/../etc/ucx",
                             getenv("HOME"), getenv("UCX_CONFIG_DIR"), "."};
    bool found = getenv(variable) != NULL;
    for (size_t i = 0; i < ISO_COUNT(folders) && !found; i++)
        found = folders[i] && file_sets(folders[i], variable);
    return found;
}
