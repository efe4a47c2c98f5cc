#include "base/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/log.h"
#include "base/size.h"

enum form {
    SIZE,
    PRESENCE,
    SWITCH,
    NUMBER,
    CHOICE,
    PORTS,
    TEXT
};

struct definition {
    const char *names[3]; /* the first one that is set wins */
    enum form form;
    bool shared;
    const char *preset;
    const char *meaning;
    uint64_t limit;         /* of a NUMBER */
    const char *choices[7]; /* of a CHOICE */
};

#define DAY 86400

static const struct definition definitions[ISO_SETTING_COUNT] = {
    [ISO_SET_SYMMETRIC_SIZE] =
        {{"SHMEM_SYMMETRIC_SIZE", "SMA_SYMMETRIC_SIZE", "SHMEM_SYMMETRIC_HEAP_SIZE"},
         SIZE,
         .meaning = "Heap capacity per PE. Unset, the node's memory divided among its PEs."},
    [ISO_SET_VERSION] = {{"SHMEM_VERSION", "SMA_VERSION"},
                         PRESENCE,
                         .meaning = "Print the library's version at start-up."},
    [ISO_SET_INFO] = {{"SHMEM_INFO", "SMA_INFO"},
                      PRESENCE,
                      .meaning = "Print this list at start-up."},
    [ISO_SET_DEBUG] = {{"SHMEM_DEBUG", "SMA_DEBUG"},
                       PRESENCE,
                       .meaning = "Print what each PE decides at start-up."},
    [ISO_SET_CHECK] = {{"ISOHEAP_CHECK"},
                       SWITCH,
                       .shared = true,
                       .preset = "0",
                       .meaning = "Check every call, and detect deadlock."},
    [ISO_SET_CHECK_CONTINUE] = {{"ISOHEAP_CHECK_CONTINUE"},
                                SWITCH,
                                .shared = true,
                                .preset = "0",
                                .meaning = "Go on after an error or a race where that is safe, "
                                           "and fail at the end."},
    [ISO_SET_CHECK_SUPPRESSIONS] = {{"ISOHEAP_CHECK_SUPPRESSIONS"},
                                    TEXT,
                                    .shared = true,
                                    .meaning = "File of findings to ignore, as lines of "
                                               "KIND:FUNCTION or KIND:FILE."},
    [ISO_SET_DEADLOCK_TIMEOUT] =
        {{"ISOHEAP_DEADLOCK_TIMEOUT"},
         NUMBER,
         .shared = true,
         .preset = "5",
         .meaning = "Seconds for which the checker lets all PEs be blocked; 0 is for ever. Without "
                    "the checker, a hang is only reported, after 20 unless this is set.",
         .limit = DAY},
    [ISO_SET_PROFILE] = {{"ISOHEAP_PROFILE"},
                         TEXT,
                         .shared = true,
                         .meaning = "File for a profile of the job: data if it ends in .json, "
                                    "otherwise a web page."},
    [ISO_SET_SIGNALS] = {{"ISOHEAP_SIGNALS"},
                         SWITCH,
                         .preset = "1",
                         .meaning = "Print the PEs' states on SIGUSR1 and SIGTERM, and a backtrace "
                                    "on a crash; 0 installs no handler."},
    [ISO_SET_SEGMENT] = {{"ISOHEAP_SEGMENT"},
                         CHOICE,
                         .shared = true,
                         .preset = "auto",
                         .meaning = "Kind of memory behind the heap; auto is the first that works.",
                         .choices = {"auto", "memfd", "posix", "sysv", "file", "ucx"}},
    [ISO_SET_SEGMENT_DIR] = {{"ISOHEAP_SEGMENT_DIR"},
                             TEXT,
                             .meaning = "Folder for a file segment. Unset, TMPDIR or /tmp."},
    [ISO_SET_SHARE_GLOBALS] = {{"ISOHEAP_SHARE_GLOBALS"},
                               SWITCH,
                               .shared = true,
                               .preset = "1",
                               .meaning = "Move global and static variables into shared memory; "
                                          "0 reaches them through the link."},
    [ISO_SET_HUGE_PAGES] = {{"ISOHEAP_HUGE_PAGES"},
                            CHOICE,
                            .preset = "auto",
                            .meaning = "Give large blocks huge pages, which commits them; auto "
                                       "does so for blocks of up to 256 MiB.",
                            .choices = {"auto", "always", "never"}},
    [ISO_SET_PLACEMENT_ATTEMPTS] = {{"ISOHEAP_PLACEMENT_ATTEMPTS"},
                                    NUMBER,
                                    .shared = true,
                                    .preset = "100",
                                    .meaning = "Addresses that the job votes on before each PE "
                                               "takes its own.",
                                    .limit = 100000},
    [ISO_SET_PLACEMENT_DRAWS] = {{"ISOHEAP_PLACEMENT_DRAWS"},
                                 NUMBER,
                                 .preset = "100",
                                 .meaning = "Random addresses that the proposer tries for each "
                                            "vote before it lets the kernel choose.",
                                 .limit = 100000},
    [ISO_SET_SEED] = {{"ISOHEAP_SEED"},
                      NUMBER,
                      .meaning = "Seed for the heap's address. Unset, it differs in every run.",
                      .limit = UINT64_MAX},
    [ISO_SET_LINK] =
        {{"ISOHEAP_LINK"},
         CHOICE,
         .shared = true,
         .preset = "auto",
         .meaning = "What carries traffic between nodes; auto is ofi if every host has "
                    "Slingshot, Omni-Path or EFA, ucx if it has other RDMA, and otherwise tcp.",
         .choices = {"auto", "tcp", "ucx", "ofi"}},
    [ISO_SET_TCP_PORTS] = {{"ISOHEAP_TCP_PORTS"},
                           PORTS,
                           .meaning = "Ports that PEs may listen on, one for each PE of a host. "
                                      "Unset, the system chooses."},
    [ISO_SET_BATCH] = {{"ISOHEAP_BATCH"},
                       SWITCH,
                       .shared = true,
                       .preset = "1",
                       .meaning = "Send small operations to other nodes in batches."},
    [ISO_SET_PEER_TIMEOUT] = {{"ISOHEAP_PEER_TIMEOUT"},
                              NUMBER,
                              .shared = true,
                              .preset = "30",
                              .meaning = "Seconds within which a silent PE on another node ends "
                                         "the job; 0 is never.",
                              .limit = DAY},
    [ISO_SET_EXIT_TIMEOUT] = {{"ISOHEAP_EXIT_TIMEOUT"},
                              NUMBER,
                              .preset = "60",
                              .meaning = "Seconds that an exit handler may wait for another thread "
                                         "after shmem_global_exit; 0 is for ever.",
                              .limit = DAY},
    [ISO_SET_POLL] = {{"ISOHEAP_POLL"},
                      SWITCH,
                      .preset = "0",
                      .meaning = "Poll the network instead of sleeping until it has an event, for "
                                 "transports that have none."},
    [ISO_SET_TASKS] = {{"ISOHEAP_TASKS"},
                       NUMBER,
                       .preset = "2048",
                       .meaning = "Iterations of shmemx_forall that a thread may have under way.",
                       .limit = 16384},
    [ISO_SET_TASK_STACK] = {{"ISOHEAP_TASK_STACK"},
                            SIZE,
                            .preset = "256K",
                            .meaning = "Stack for each of those iterations; at least 64K."},
    [ISO_SET_CC] = {{"ISOHEAP_CC"}, TEXT, .preset = "cc", .meaning = "Compiler that oshcc runs."},
    [ISO_SET_CXX] = {{"ISOHEAP_CXX"},
                     TEXT,
                     .preset = "c++",
                     .meaning = "Compiler that oshc++ runs."},
    [ISO_SET_FC] = {{"ISOHEAP_FC"},
                    TEXT,
                    .preset = "gfortran",
                    .meaning = "Compiler that oshfort runs."},
    [ISO_SET_LAUNCHER] = {{"ISOHEAP_LAUNCHER"}, TEXT, .meaning = "Launcher that oshrun runs."},
};

struct iso_setting_value iso_settings[ISO_SETTING_COUNT];

#define SPACES " \t\r\n\v\f"

static bool is_blank(const char *text)
{
    return text[strspn(text, SPACES)] == '\0';
}

/* The index of `text` among `words`, whatever its case and surrounding spaces, or -1. */
static int find_word(const char *text, const char *const *words)
{
    text += strspn(text, SPACES);
    for (int i = 0; words[i]; i++) {
        size_t length = strlen(words[i]);
        if (strncasecmp(text, words[i], length) == 0 && is_blank(text + length))
            return i;
    }
    return -1;
}

static void describe_values(const struct definition *definition, struct iso_text *text)
{
    static const char *const forms[] = {[SIZE] = "a size such as 512M or 1.5G",
                                        [PRESENCE] = "any value",
                                        [SWITCH] = "0 or 1",
                                        [PORTS] = "a range such as 50000-50999",
                                        [TEXT] = "text"};
    text->length = 0;
    if (definition->form == NUMBER)
        iso_text_add(text, "a whole number from 0 to %" PRIu64, definition->limit);
    else if (definition->form != CHOICE)
        iso_text_add(text, "%s", forms[definition->form]);
    for (const char *const *choice = definition->choices; *choice; choice++)
        iso_text_add(text, "%s%s", text->length == 0 ? "" : choice[1] ? ", " : " or ", *choice);
}

static bool parse_number(const char *text, uint64_t limit, uint64_t *number)
{
    text += strspn(text, SPACES);
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && errno == 0 && is_blank(end) && *number <= limit;
}

/* One port is a range too. Firewalls write a colon where others write a dash. */
static bool parse_ports(const char *text, uint64_t *number)
{
    char first_text[32];
    size_t length = strcspn(text, "-:");
    snprintf(first_text, sizeof first_text, "%.*s", (int)length, text);
    uint64_t first;
    uint64_t last;
    if (length >= sizeof first_text || !parse_number(first_text, UINT16_MAX, &first) ||
        !parse_number(text[length] ? text + length + 1 : text, UINT16_MAX, &last))
        return false;
    *number = first << 16 | last;
    return first > 0 && first <= last;
}

/* Returns NULL, or what is wrong. */
static const char *parse(const struct definition *definition, const char *text, uint64_t *number)
{
    static const char *const switches[] = {"0",   "1",     "off",  "on", "no",
                                           "yes", "false", "true", NULL};
    int word;
    switch (definition->form) {
    case SIZE:
        return iso_size_parse(text, number);
    case NUMBER:
        return parse_number(text, definition->limit, number) ? NULL : "not a valid number";
    case PORTS:
        return parse_ports(text, number) ? NULL : "not a range of ports from 1 to 65535";
    case SWITCH:
    case CHOICE:
        word = find_word(text, definition->form == SWITCH ? switches : definition->choices);
        *number = (uint64_t)(definition->form == SWITCH ? word % 2 : word);
        return word >= 0 ? NULL : "not a known value";
    default:
        *number = 1;
        return NULL;
    }
}

static struct iso_setting_value look_up(const struct definition *definition)
{
    for (size_t i = 0; i < ISO_COUNT(definition->names) && definition->names[i]; i++) {
        const char *text = getenv(definition->names[i]);
        if (text && (definition->form == PRESENCE || !is_blank(text)))
            return (struct iso_setting_value){.variable = definition->names[i], .text = text};
    }
    return (struct iso_setting_value){0};
}

iso_status iso_settings_read(void)
{
    iso_status status = ISO_OK;
    for (int i = 0; i < ISO_SETTING_COUNT; i++) {
        const struct definition *definition = &definitions[i];
        iso_settings[i] = (struct iso_setting_value){.text = definition->preset};
        if (definition->preset)
            parse(definition, definition->preset, &iso_settings[i].number);

        struct iso_setting_value given = look_up(definition);
        if (!given.variable)
            continue;
        const char *fault = parse(definition, given.text, &given.number);
        if (!fault) {
            iso_settings[i] = given;
        } else if (status == ISO_OK) {
            struct iso_text values;
            describe_values(definition, &values);
            status = iso_fail("%s=%.*s: %s; give %s", given.variable,
                              (int)iso_min(strcspn(given.text, "\r\n"), 100), given.text, fault,
                              values.chars);
        }
    }
    return status;
}

/* Levenshtein's distance between the first `length` characters of `word` and a setting's name. */
static size_t distance(const char *word, size_t length, const char *name)
{
    size_t row[64];
    size_t columns = iso_min(strlen(name), ISO_COUNT(row) - 1);
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 0; i < length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            size_t replaced = diagonal + (word[i] != name[j - 1]);
            diagonal = row[j];
            row[j] = iso_min(replaced, iso_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[columns];
}

static const char *nearest_name(const char *word, size_t length)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    size_t prefix = strcspn(word, "_");
    for (int i = 0; i < ISO_SETTING_COUNT; i++) {
        /* Prefixes hardly count, so ISOHEAP_SYMMETRIC_SIZE finds SHMEM_SYMMETRIC_SIZE. */
        const char *name = definitions[i].names[0];
        size_t apart = 2 * distance(word + prefix, length - prefix, strchr(name, '_')) +
                       (strncmp(word, name, prefix) != 0);
        if (apart < least) {
            least = apart;
            nearest = name;
        }
    }
    return nearest;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

void iso_settings_warn_unknown(void)
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (!starts_with(*entry, "ISOHEAP_") || starts_with(*entry, "ISOHEAP_TEST_"))
            continue;
        size_t length = strcspn(*entry, "=");
        const char *nearest = nearest_name(*entry, length);
        if (distance(*entry, length, nearest) != 0)
            iso_say("warning: %.*s is not a setting; the nearest is %s, and isoheap-info lists "
                    "them all",
                    (int)length, *entry, nearest);
    }
}

void iso_settings_print(FILE *out)
{
    for (int i = 0; i < ISO_SETTING_COUNT; i++) {
        const struct definition *definition = &definitions[i];
        struct iso_text values;
        describe_values(definition, &values);
        fprintf(out, "  %s (%s; default %s)\n      %s\n", definition->names[0], values.chars,
                definition->preset ? definition->preset : "unset", definition->meaning);
        for (size_t n = 1; n < ISO_COUNT(definition->names) && definition->names[n]; n++)
            fprintf(out, "      Also spelled %s.\n", definition->names[n]);
        if (iso_settings[i].variable)
            fprintf(out, "      Set now: %s=%s\n", iso_settings[i].variable, iso_settings[i].text);
    }
}

const char *iso_setting_name(enum iso_setting setting)
{
    return definitions[setting].names[0];
}

bool iso_setting_is_shared(enum iso_setting setting)
{
    return definitions[setting].shared;
}

struct iso_setting_text iso_setting_format(enum iso_setting setting, uint64_t number)
{
    const struct definition *definition = &definitions[setting];
    struct iso_setting_text text;
    if (definition->form == CHOICE && number < ISO_COUNT(definition->choices) &&
        definition->choices[number])
        snprintf(text.chars, sizeof text.chars, "%s", definition->choices[number]);
    else if (definition->form == TEXT)
        snprintf(text.chars, sizeof text.chars, "%s", number ? "set" : "unset");
    else
        snprintf(text.chars, sizeof text.chars, "%" PRIu64, number);
    return text;
}
