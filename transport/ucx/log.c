#include "transport/ucx/log.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "transport/host.h"

static ISO_THREAD_LOCAL struct iso_ucx_log *diverted;

static ucs_log_func_rc_t handle(const char *file, unsigned line, const char *function,
                                ucs_log_level_t level, const ucs_log_component_config_t *component,
                                const char *format, va_list arguments)
{
    (void)line, (void)function, (void)component;
    int cause = errno;
    if (level != UCS_LOG_LEVEL_ERROR && level != UCS_LOG_LEVEL_WARN)
        return UCS_LOG_FUNC_RC_CONTINUE;
    char text[sizeof diverted->first];
    va_list copy;
    va_copy(copy, arguments);
    vsnprintf(text, sizeof text, format, copy);
    va_end(copy);
    /* UCX's own thread accepts connections, and no status reports that it could not. */
    if (strstr(text, strerror(EMFILE)))
        iso_fatal_network("the network needs more than the %zu descriptors that ulimit -n allows "
                          "(%s); raise the hard limit",
                          iso_host_descriptor_limit(), text);
    if (cause == ENOMEM && strstr(file, "tcp") && strstr(text, "allocate"))
        iso_fatal_network("malloc has no memory left for the network (%s)", text);
    bool is_false_alarm = (strstr(text, "ibv_fork_init() was disabled") ||
                           strstr(text, "IB: data corruption might occur")) &&
                          iso_host_copies_pinned_pages();
    errno = cause;
    if (is_false_alarm)
        return UCS_LOG_FUNC_RC_STOP;
    if (!diverted)
        return UCS_LOG_FUNC_RC_CONTINUE;
    iso_debug("UCX says: %s", text);
    if (!diverted->first[0])
        memcpy(diverted->first, text, sizeof text);
    return UCS_LOG_FUNC_RC_STOP;
}

void iso_ucx_log_install(void)
{
    iso_ucx.ucs_log_push_handler(handle);
}

struct iso_ucx_log *iso_ucx_log_divert(struct iso_ucx_log *log)
{
    struct iso_ucx_log *before = diverted;
    diverted = log;
    return before;
}

void iso_ucx_log_explain(struct iso_ucx_log *log, ucs_status_t status, char *text, size_t room)
{
    snprintf(text, room, "\"%s\"%s%s%s", iso_ucx.ucs_status_string(status),
             log->first[0] ? " (" : "", log->first, log->first[0] ? ")" : "");
    log->first[0] = '\0';
}
