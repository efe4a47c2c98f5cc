/* The one status type. Whoever first recognises a failure words it with iso_fail; callers pass the
 * status up, and whoever decides what the failure means prints iso_failure(). */
#ifndef ISO_STATUS_H
#define ISO_STATUS_H

#include "base/compiler.h"

/* In order of severity, so that the worst outcome of a vote is the largest. */
typedef enum {
    ISO_OK,
    ISO_TAKEN, /* an address is in use; another may do */
    ISO_FAILED,
} iso_status;

#define ISO_FAILURE_SIZE 512

/* The text of the latest failure. Only start-up, shut-down and heap calls use it, and no two
 * threads run those at once. */
char *iso_failure(void);

/* The format may use %m, and iso_failure() may be one of the arguments. Keeps errno. */
void iso_describe_failure(const char *format, ...) ISO_PRINTF(1, 2);

#define iso_fail(...) (iso_describe_failure(__VA_ARGS__), ISO_FAILED)

#endif
