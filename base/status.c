#include "base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

char *iso_failure(void)
{
    static char text[ISO_FAILURE_SIZE];
    return text;
}

void iso_describe_failure(const char *format, ...)
{
    int cause = errno;
    char text[ISO_FAILURE_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(iso_failure(), text, sizeof text);
    errno = cause;
}
