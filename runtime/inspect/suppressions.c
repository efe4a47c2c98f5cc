#include "runtime/inspect/suppressions.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/routine.h"

#define SPACES " \t\r\n\v\f"
#define ANY_KIND ISO_FINDING_KINDS

static const char *const kind_names[] = {
    [ISO_FINDING_RACE] = "race",
    [ISO_FINDING_BOUNDS] = "bounds",
    [ISO_FINDING_FREED] = "freed",
    [ISO_FINDING_ALIGNMENT] = "alignment",
    [ISO_FINDING_OVERLAP] = "overlap",
    [ISO_FINDING_STRIDE] = "stride",
    [ISO_FINDING_WORK_ARRAY] = "work-array",
    [ISO_FINDING_PENDING] = "pending",
    [ISO_FINDING_CONTEXT] = "context",
    [ISO_FINDING_THREAD] = "thread",
    [ISO_FINDING_PORTABILITY] = "portability",
    [ANY_KIND] = "*",
};

static struct suppression {
    struct suppression *next;
    enum iso_finding_kind kind;
    char pattern[];
} * suppressions;

const char *iso_finding_kind_name(enum iso_finding_kind kind)
{
    return kind_names[kind];
}

static iso_status refuse_kind(const char *word, size_t length)
{
    struct iso_text kinds = {0};
    for (enum iso_finding_kind kind = 0; kind < ANY_KIND; kind++)
        iso_text_add(&kinds, "%s, ", kind_names[kind]);
    return iso_fail("'%.*s' is no kind of finding; write KIND:PATTERN, with %sor *",
                    (int)(length < 40 ? length : 40), word, kinds.chars);
}

/* Text that is pasted from a page has no-break and other spaces; an editor may add a mark. */
static void make_spaces_plain(char *line)
{
    static const char *const others[] = {"\u00a0", "\u2002", "\u2003", "\u2007", "\u2009",
                                         "\u200b", "\u202f", "\u3000", "\ufeff"};
    for (size_t i = 0; i < ISO_COUNT(others); i++)
        for (char *at; (at = strstr(line, others[i]));)
            memset(at, ' ', strlen(others[i]));
}

static iso_status add_line(char *line)
{
    make_spaces_plain(line);
    line += strspn(line, SPACES);
    size_t end = strcspn(line, "#");
    while (end > 0 && strchr(SPACES, line[end - 1]))
        end--;
    line[end] = '\0';
    if (end == 0)
        return ISO_OK;

    size_t length = strcspn(line, ":" SPACES);
    enum iso_finding_kind kind = 0;
    while (strlen(kind_names[kind]) != length || strncasecmp(line, kind_names[kind], length) != 0)
        if (kind++ == ANY_KIND)
            return refuse_kind(line, length);
    const char *pattern = line + length + strspn(line + length, ":" SPACES);
    if (!*pattern)
        return iso_fail("no function or file follows the kind; write %s:* to ignore them all",
                        kind_names[kind]);
    size_t size = strlen(pattern) + 1;
    struct suppression *added = malloc(sizeof *added + size);
    if (!added)
        return iso_fail("malloc has no memory for it");
    *added = (struct suppression){suppressions, kind};
    memcpy(added->pattern, pattern, size);
    suppressions = added;
    return ISO_OK;
}

iso_status iso_suppressions_read(const char *path)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t room = 0;
    iso_status status = ISO_OK;
    ssize_t length;
    for (int number = 1; file && status == ISO_OK && (length = getline(&line, &room, file)) > 0;
         number++) {
        if (strlen(line) != (size_t)length)
            status = iso_fail("it has a zero byte; save the file as UTF-8");
        else
            status = add_line(line);
        if (status != ISO_OK)
            status =
                iso_fail("ISOHEAP_CHECK_SUPPRESSIONS=%s, line %d: %s", path, number, iso_failure());
    }
    if (!file || ferror(file))
        status = iso_fail("ISOHEAP_CHECK_SUPPRESSIONS=%s cannot be read: %m; name a file that "
                          "every host has",
                          path);
    free(line);
    if (file)
        fclose(file);
    return status;
}

void iso_suppressions_forget(void)
{
    for (struct suppression *next; suppressions; suppressions = next) {
        next = suppressions->next;
        free(suppressions);
    }
}

static bool matches(const char *pattern, const char *name)
{
    return name[0] && (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0);
}

/* Also without C++'s parameters. */
static bool matches_function(const char *pattern, const struct iso_call_site *site)
{
    char bare[sizeof site->function];
    snprintf(bare, sizeof bare, "%.*s", (int)strcspn(site->function, "("), site->function);
    return matches(pattern, site->function) || matches(pattern, bare);
}

/* Any number of leading folders may be left out. */
static bool matches_path(const char *pattern, const char *path)
{
    for (const char *slash; !matches(pattern, path); path = slash + 1)
        if (!(slash = strchr(path, '/')))
            return false;
    return true;
}

bool iso_is_suppressed(enum iso_finding_kind kind, const struct iso_call_site *site,
                       unsigned routine)
{
    char line[sizeof site->file + 16];
    snprintf(line, sizeof line, "%s:%d", site->file, site->line);
    for (const struct suppression *each = suppressions; each; each = each->next)
        if ((each->kind == kind || each->kind == ANY_KIND) &&
            (matches_function(each->pattern, site) || matches_path(each->pattern, site->file) ||
             (site->line > 0 && matches_path(each->pattern, line)) ||
             matches(each->pattern, site->module) ||
             (routine != ISO_ROUTINE_NONE && matches(each->pattern, iso_routine_name(routine)))))
            return true;
    return false;
}
