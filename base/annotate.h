/* Tells AddressSanitizer and Valgrind which bytes of the heap are blocks. The library is not
 * instrumented itself, so it finds a program's sanitizer through weak symbols. */
#ifndef ISO_ANNOTATE_H
#define ISO_ANNOTATE_H

#include <stdbool.h>
#include <stddef.h>

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_MAKE_MEM_NOACCESS(start, bytes) 0
#define VALGRIND_MAKE_MEM_DEFINED(start, bytes) 0
#define VALGRIND_STACK_REGISTER(start, end) 0
#define VALGRIND_STACK_DEREGISTER(id) (void)(id)
#define VALGRIND_DISABLE_ERROR_REPORTING
#define VALGRIND_ENABLE_ERROR_REPORTING
#endif

#define ISO_IF_LINKED __attribute__((weak, visibility("default")))

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizers' names */
void __asan_poison_memory_region(const volatile void *start, size_t bytes) ISO_IF_LINKED;
void __asan_unpoison_memory_region(const volatile void *start, size_t bytes) ISO_IF_LINKED;
void __lsan_ignore_object(const void *block) ISO_IF_LINKED;
int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
                                              void (*on_free)(const volatile void *)) ISO_IF_LINKED;
void __sanitizer_start_switch_fiber(void **fake_stack, const void *stack,
                                    size_t size) ISO_IF_LINKED;
void __sanitizer_finish_switch_fiber(void *fake_stack, const void **old_stack,
                                     size_t *old_size) ISO_IF_LINKED;
void __tsan_init(void) ISO_IF_LINKED;
void __tsan_acquire(void *object) ISO_IF_LINKED;
void __tsan_release(void *object) ISO_IF_LINKED;
void *__tsan_get_current_fiber(void) ISO_IF_LINKED;
void *__tsan_create_fiber(unsigned flags) ISO_IF_LINKED;
void __tsan_destroy_fiber(void *fiber) ISO_IF_LINKED;
void __tsan_switch_to_fiber(void *fiber, unsigned flags) ISO_IF_LINKED;
void AnnotateIgnoreWritesBegin(const char *file, int line) ISO_IF_LINKED;
void AnnotateIgnoreWritesEnd(const char *file, int line) ISO_IF_LINKED;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static inline bool iso_under_valgrind(void)
{
    return RUNNING_ON_VALGRIND != 0;
}

static inline bool iso_under_thread_sanitizer(void)
{
    return __tsan_init != NULL;
}

/* For a thread that stands in for other PEs: ThreadSanitizer cannot see what orders its accesses.
 */
static inline void iso_annotate_ignore_writes(bool ignored)
{
    void (*tell)(const char *, int) = ignored ? AnnotateIgnoreWritesBegin : AnnotateIgnoreWritesEnd;
    if (tell)
        tell(__FILE__, __LINE__);
}

/* For a thread of the library's, whose locks it cannot see either unless it was built with it. */
static inline void iso_annotate_ignore_library_writes(bool ignored)
{
#if defined(__SANITIZE_THREAD__)
    (void)ignored;
#else
    iso_annotate_ignore_writes(ignored);
#endif
}

/* It sees the library's calls of memcpy and malloc, and so must be told of the locks around them.
 */
static inline bool iso_locks_need_annotations(void)
{
#if defined(__SANITIZE_THREAD__)
    return false;
#else
    return __tsan_acquire != NULL;
#endif
}

static inline void iso_annotate_acquire(void *lock)
{
    if (iso_locks_need_annotations() && __tsan_acquire)
        __tsan_acquire(lock);
}

static inline void iso_annotate_release(void *lock)
{
    if (iso_locks_need_annotations() && __tsan_release)
        __tsan_release(lock);
}

static inline bool iso_under_memory_tool(void)
{
    return __asan_poison_memory_region != NULL || iso_under_valgrind();
}

/* While set, what any thread allocates is another library's to leak, and does not fail the run.
 * Calls nest. */
void iso_annotate_excuse_leaks(bool excused);

static inline void iso_annotate_forbidden(const void *start, size_t bytes)
{
    if (__asan_poison_memory_region)
        __asan_poison_memory_region(start, bytes);
    (void)VALGRIND_MAKE_MEM_NOACCESS(start, bytes);
}

/* Defined as well as addressable, because other processes write it unseen. */
static inline void iso_annotate_usable(const void *start, size_t bytes)
{
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(start, bytes);
    (void)VALGRIND_MAKE_MEM_DEFINED(start, bytes);
}

#endif
