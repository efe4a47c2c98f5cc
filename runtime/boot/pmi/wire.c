#include "runtime/boot/pmi/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"

#define WARNING_MILLISECONDS 20000

static struct {
    int fd;
    const char *warning;
} wire = {.fd = -1};

long iso_pmi_number(const char *variable)
{
    const char *text = getenv(variable);
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : -1;
    return number < 0 || number > INT_MAX || end == text || *end ? -1 : number;
}

iso_status iso_pmi_open(void)
{
    struct stat found;
    int given = (int)iso_pmi_number("PMI_FD");
    if (wire.fd < 0 && fstat(given, &found) == 0 && S_ISSOCK(found.st_mode))
        wire.fd = fcntl(given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (wire.fd < 0)
        return iso_fail("PMI_FD=%s is no open socket; whatever stands between the launcher and "
                        "this program must keep it open, or unset PMI_SIZE to run one PE",
                        getenv("PMI_FD"));
    return ISO_OK;
}

static bool await(short event, int milliseconds)
{
    return poll(&(struct pollfd){wire.fd, event, 0}, 1, milliseconds) > 0;
}

static bool may_retry(void)
{
    return errno == EINTR || errno == EAGAIN;
}

bool iso_pmi_send(const char *line)
{
    for (size_t left = strlen(line); left > 0;) {
        ssize_t sent = send(wire.fd, line, left, MSG_NOSIGNAL);
        if (sent < 0 && !may_retry())
            return false;
        if (sent < 0) {
            await(POLLOUT, -1);
            continue;
        }
        line += sent;
        left -= (size_t)sent;
    }
    return true;
}

/* Nothing follows a reply, so it can be read in any pieces. */
static bool receive(struct iso_pmi_reply *reply)
{
    if (wire.warning && poll(&(struct pollfd){wire.fd, POLLIN, 0}, 1, WARNING_MILLISECONDS) == 0)
        iso_say("warning: %s", wire.warning);
    wire.warning = NULL;
    for (size_t length = 0; length < sizeof reply->line - 1;) {
        ssize_t got = recv(wire.fd, reply->line + length, sizeof reply->line - 1 - length, 0);
        if (got == 0 || (got < 0 && !may_retry()))
            return false;
        if (got < 0) {
            await(POLLIN, -1);
            continue;
        }
        length += (size_t)got;
        reply->line[length] = '\0';
        char *end = strchr(reply->line, '\n');
        if (end) {
            *end = '\0';
            return true;
        }
    }
    return false;
}

const char *iso_pmi_field(const struct iso_pmi_reply *reply, const char *key)
{
    size_t length = strlen(key);
    for (const char *word = reply->line; *word; word += strcspn(word, ISO_PMI_BLANKS)) {
        word += strspn(word, ISO_PMI_BLANKS);
        if (strncmp(word, key, length) == 0 && word[length] == '=')
            return word + length + 1;
    }
    return "";
}

iso_status iso_pmi_ask(struct iso_pmi_reply *reply, const char *expected, const char *format, ...)
{
    char request[ISO_PMI_REQUEST_SIZE - sizeof "cmd=\n"];
    char line[ISO_PMI_REQUEST_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(request, sizeof request, format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof request)
        return iso_fail("the PMI request \"%.60s\" is too long", request);
    snprintf(line, sizeof line, "cmd=%s\n", request);
    if (!iso_pmi_send(line) || !receive(reply))
        return iso_fail("the launcher has closed its PMI connection");

    const char *command = iso_pmi_field(reply, "cmd");
    bool is_expected = strcspn(command, ISO_PMI_BLANKS) == strlen(expected) &&
                       strncmp(command, expected, strlen(expected)) == 0;
    if (is_expected && strtol(iso_pmi_field(reply, "rc"), NULL, 10) == 0)
        return ISO_OK;
    iso_describe_failure("the launcher answers \"%.100s\" to the PMI request \"%.100s\"",
                         reply->line, request);
    return is_expected ? ISO_TAKEN : ISO_FAILED;
}

bool iso_pmi_is_closed(void)
{
    return await(POLLRDHUP, 0);
}

void iso_pmi_warn_if_slow(const char *warning)
{
    wire.warning = warning;
}
