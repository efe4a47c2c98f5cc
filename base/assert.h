/* Assertions state the library's own invariants; a user's mistake or a failed call gets iso_fatal
 * instead. They are on unless NDEBUG is defined, as it is in release builds. */
#ifndef ISO_ASSERT_H
#define ISO_ASSERT_H

#include "base/compiler.h"

/* Prints the place and the condition, and aborts. */
_Noreturn void iso_assert_failed(const char *file, int line, const char *condition) ISO_COLD;

#if defined(NDEBUG) && !defined(__clang_analyzer__) /* which learns from them */
/* Compiled but never evaluated, so that a variable which only assertions read is still used. */
#define ISO_ASSERT(condition) ((void)(0 && (condition)))
#else
#define ISO_ASSERT(condition)                                                                      \
    (ISO_LIKELY(condition) ? (void)0 : iso_assert_failed(__FILE__, __LINE__, #condition))
#endif

#endif
