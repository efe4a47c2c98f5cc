#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/cancellation.h"
#include "base/routine.h"

struct iso_log iso_log = {.pe = -1};
ISO_THREAD_LOCAL unsigned iso_routine;
ISO_THREAD_LOCAL const void *iso_caller;
ISO_THREAD_LOCAL uint64_t iso_call_path;

static void add_formatted(struct iso_text *text, const char *format, va_list arguments)
    ISO_PRINTF(2, 0);

static void add_formatted(struct iso_text *text, const char *format, va_list arguments)
{
    size_t room = sizeof text->chars - text->length;
    int wanted = vsnprintf(text->chars + text->length, room, format, arguments);
    if (wanted > 0)
        text->length += iso_min((size_t)wanted, room - 1);
}

void iso_text_add(struct iso_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_formatted(text, format, arguments);
    va_end(arguments);
}

void iso_text_begin(struct iso_text *text)
{
    text->length = 0;
    iso_text_add(text, "isoheap: ");
    if (iso_log.pe >= 0)
        iso_text_add(text, "PE %d: ", iso_log.pe);
    if (iso_routine != ISO_ROUTINE_NONE)
        iso_text_add(text, "%s: ", iso_routine_name(iso_routine));
}

void iso_text_print(const struct iso_text *text)
{
    ISO_NO_CANCELLATION;
    struct iovec parts[] = {{(void *)text->chars, text->length}, {"\n", 1}};
    while (writev(STDERR_FILENO, parts, 2) < 0 && errno == EINTR) {
    }
}

static void compose(struct iso_text *text, const char *format, va_list arguments) ISO_PRINTF(2, 0);

static void compose(struct iso_text *text, const char *format, va_list arguments)
{
    int cause = errno;
    iso_text_begin(text);
    errno = cause;
    add_formatted(text, format, arguments);
}

static void say(const char *format, va_list arguments) ISO_PRINTF(1, 0);

static void say(const char *format, va_list arguments)
{
    struct iso_text text;
    compose(&text, format, arguments);
    iso_text_print(&text);
}

void iso_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void iso_debug(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (iso_log.debug)
        say(format, arguments);
    va_end(arguments);
}

static _Noreturn void end_job(const struct iso_text *message, enum iso_fault fault)
{
    ISO_NO_CANCELLATION;
    if (iso_log.end_job)
        iso_log.end_job(message, fault);
    iso_text_print(message);
    _exit(EXIT_FAILURE);
}

void iso_fatal(const char *format, ...)
{
    struct iso_text text;
    va_list arguments;
    va_start(arguments, format);
    compose(&text, format, arguments);
    va_end(arguments);
    end_job(&text, ISO_FAULT_MISUSE);
}

void iso_fatal_text(const struct iso_text *message)
{
    end_job(message, ISO_FAULT_REPORT);
}

void iso_fatal_network(const char *format, ...)
{
    struct iso_text text;
    va_list arguments;
    va_start(arguments, format);
    compose(&text, format, arguments);
    va_end(arguments);
    end_job(&text, ISO_FAULT_NETWORK);
}
