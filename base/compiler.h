/* The few compiler extensions that the library relies on. */
#ifndef ISO_COMPILER_H
#define ISO_COMPILER_H

#define ISO_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define ISO_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ISO_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define ISO_COLD __attribute__((cold, noinline))
#define ISO_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* One instruction per access. Such variables stay small: a dlopen has few bytes to spare. */
#define ISO_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* Lets other files reach a variable without going through the global offset table. */
#define ISO_HIDDEN __attribute__((visibility("hidden")))

#define ISO_CACHE_LINE 64

#endif
