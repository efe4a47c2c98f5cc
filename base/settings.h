/* The one table of settings: it parses the environment and prints its own help. */
#ifndef ISO_SETTINGS_H
#define ISO_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/status.h"

enum iso_setting {
    ISO_SET_SYMMETRIC_SIZE,
    ISO_SET_VERSION,
    ISO_SET_INFO,
    ISO_SET_DEBUG,
    ISO_SET_CHECK,
    ISO_SET_CHECK_CONTINUE,
    ISO_SET_CHECK_SUPPRESSIONS,
    ISO_SET_DEADLOCK_TIMEOUT,
    ISO_SET_PROFILE,
    ISO_SET_SIGNALS,
    ISO_SET_SEGMENT,
    ISO_SET_SEGMENT_DIR,
    ISO_SET_SHARE_GLOBALS,
    ISO_SET_HUGE_PAGES,
    ISO_SET_PLACEMENT_ATTEMPTS,
    ISO_SET_PLACEMENT_DRAWS,
    ISO_SET_SEED,
    ISO_SET_LINK,
    ISO_SET_TCP_PORTS,
    ISO_SET_BATCH,
    ISO_SET_PEER_TIMEOUT,
    ISO_SET_EXIT_TIMEOUT,
    ISO_SET_POLL,
    ISO_SET_TASKS,
    ISO_SET_TASK_STACK,
    ISO_SET_CC,
    ISO_SET_CXX,
    ISO_SET_FC,
    ISO_SET_LAUNCHER,
    ISO_SETTING_COUNT
};

/* The values of the two choices, in the order of their words in the table. */
enum iso_segment_kind {
    ISO_SEGMENT_AUTO,
    ISO_SEGMENT_MEMFD,
    ISO_SEGMENT_POSIX,
    ISO_SEGMENT_SYSV,
    ISO_SEGMENT_FILE,
    ISO_SEGMENT_UCX,
};

enum iso_huge_pages {
    ISO_HUGE_AUTO,
    ISO_HUGE_ALWAYS,
    ISO_HUGE_NEVER,
};

struct iso_setting_value {
    const char *variable; /* the spelling that was set, or NULL */
    const char *text;     /* as written, or the default */
    uint64_t number;      /* for a text, whether it is set; for ports, first << 16 | last */
};

extern struct iso_setting_value iso_settings[ISO_SETTING_COUNT] ISO_HIDDEN;

/* Fills iso_settings. A bad value keeps its default, and the first one is the failure. */
iso_status iso_settings_read(void);

/* Warns of each ISOHEAP_ variable that means nothing. */
void iso_settings_warn_unknown(void);

void iso_settings_print(FILE *out);

const char *iso_setting_name(enum iso_setting setting);

/* Whether all PEs must have the same number. */
bool iso_setting_is_shared(enum iso_setting setting);

struct iso_setting_text {
    char chars[24];
};

/* A number as the user would write it for this setting. */
struct iso_setting_text iso_setting_format(enum iso_setting setting, uint64_t number);

#endif
