#include "transport/site.h"

#include <envz.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "base/log.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The variables that the files set, as an envz vector. They are read once, as UCX does: a home or
 * working folder is often on a file server that all PEs share. */
static char *vector;
static size_t vector_size;

static void read_file(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/ucx.conf", folder);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, file) > 0) {
        char *name = line + strspn(line, BYTE_ORDER_MARK " \t");
        size_t length = strcspn(name, " \t=:");
        char *value = name + length + strspn(name + length, " \t=:");
        name[length] = value[strcspn(value, " \t\r\n")] = '\0';
        if (envz_add(&vector, &vector_size, name, value) != 0)
            iso_fatal("malloc has no memory for the settings in %s", path);
    }
    free(line);
    fclose(file);
}

static void read_files(void)
{
    const char *folders[] = {"/etc/ucx",     ISO_UCX_FOLDER "/../etc", ISO_UCX_FOLDER "/../etc/ucx",
                             getenv("HOME"), getenv("UCX_CONFIG_DIR"), "."};
    for (size_t i = 0; i < ISO_COUNT(folders); i++)
        if (folders[i])
            read_file(folders[i]);
}

const char *iso_site_value(const char *variable)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_files);
    const char *value = getenv(variable);
    return value ? value : envz_get(vector, vector_size, variable);
}

iso_status iso_site_set_defaults(struct iso_site_default *defaults, size_t count)
{
    iso_status status = ISO_OK;
    for (struct iso_site_default *each = defaults; each < defaults + count; each++) {
        each->applies = each->applies && !iso_site_value(each->variable);
        if (each->applies && setenv(each->variable, each->value, 0) != 0)
            status = iso_fail("cannot set %s: %m", each->variable);
    }
    return status;
}

void iso_site_withdraw_defaults(const struct iso_site_default *defaults, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (defaults[i].applies)
            unsetenv(defaults[i].variable);
}
