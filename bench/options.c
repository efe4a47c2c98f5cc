/* The command line. Every PE parses it, and PE 0 alone complains. */
#define _POSIX_C_SOURCE 200809L
#include "bench.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_ROW_MS = 100,
    QUICK_ROW_MS = 30,
    LONGEST_ROW_MS = 60000,
};

void options_print_help(void)
{
    printf("usage: shmem-bench [--csv] [--quick] [--time MS] [--list] [ROW...]\n"
           "\n"
           "  ROW        a name from --list, or a pattern such as 'put-*'\n"
           "  --csv      print comma-separated values\n"
           "  --quick    run only the main rows, for %d ms each\n"
           "  --time MS  time each row for about MS milliseconds (default %d)\n"
           "  --list     name and describe the rows\n",
           QUICK_ROW_MS, DEFAULT_ROW_MS);
}

static enum request refuse(const char *problem, const char *word, const char *remedy)
{
    if (shmem_my_pe() == 0)
        fprintf(stderr, "shmem-bench: %s '%s'; %s\n", problem, word, remedy);
    return REQUEST_INVALID;
}

static bool names_some_row(const char *pattern)
{
    for (size_t i = 0; row_at(i); i++) {
        if (fnmatch(pattern, row_at(i)->name, 0) == 0)
            return true;
    }
    return false;
}

enum request options_parse(int argc, char **argv, struct options *options)
{
    double row_ms = 0;

    /* The names are gathered at the front of argv, over words that have been read already. */
    *options = (struct options){.names = argv + 1};
    for (int i = 1; i < argc; i++) {
        char *word = argv[i];
        if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            return REQUEST_HELP;
        if (strcmp(word, "--list") == 0)
            return REQUEST_LIST;
        if (strcmp(word, "--csv") == 0) {
            options->csv = true;
        } else if (strcmp(word, "--quick") == 0) {
            options->quick = true;
        } else if (strcmp(word, "--time") == 0) {
            const char *value = ++i < argc ? argv[i] : "";
            char *rest;
            row_ms = strtod(value, &rest);
            if (*rest || !(row_ms > 0 && row_ms <= LONGEST_ROW_MS))
                return refuse("--time cannot be", value, "give milliseconds, up to a minute");
        } else if (word[0] == '-') {
            return refuse("unknown option", word, "--help lists the options");
        } else if (names_some_row(word)) {
            options->names[options->name_count++] = word;
        } else {
            return refuse("no row matches", word, "--list names the rows");
        }
    }
    if (row_ms == 0)
        row_ms = options->quick ? QUICK_ROW_MS : DEFAULT_ROW_MS;
    options->row_seconds = row_ms / 1000;
    return REQUEST_RUN;
}

static bool is_main_row(const struct row *row)
{
    static const char *const sized[] = {"put-4k", "put-1m", "sum-8-set"};
    for (size_t i = 0; i < sizeof sized / sizeof sized[0]; i++) {
        if (strcmp(row->name, sized[i]) == 0)
            return true;
    }
    return row->flags & QUICK;
}

bool options_select(const struct options *options, const struct row *row)
{
    if (options->name_count == 0)
        return options->quick ? is_main_row(row) : !(row->flags & ON_REQUEST);
    for (int i = 0; i < options->name_count; i++) {
        if (fnmatch(options->names[i], row->name, 0) == 0)
            return true;
    }
    return false;
}
