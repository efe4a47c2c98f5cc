// shmemx_forall for C++: the body may be anything that can be called with an index, and may throw.
// Include <shmemx.h> instead of this file.
#ifndef ISOHEAP_FORALL_HPP
#define ISOHEAP_FORALL_HPP

extern "C++" {
#include <exception>

template <class Body> struct isoheap_loop {
    Body &body;
    std::exception_ptr first_exception;

    // An exception cannot unwind from one task's stack to the caller's, so it is carried across.
    static void run(size_t i, void *arg)
    {
        isoheap_loop *loop = static_cast<isoheap_loop *>(arg);
#ifdef __cpp_exceptions
        try {
            loop->body(i);
        } catch (...) {
            if (!loop->first_exception)
                loop->first_exception = std::current_exception();
            shmemx_forall_stop();
        }
#else
        loop->body(i);
#endif
    }
};

template <class Body> inline void isoheap_forall(size_t count, Body &&body)
{
    isoheap_loop<Body> loop = {body, nullptr};
    shmemx_forall(count, isoheap_loop<Body>::run, &loop);
    if (loop.first_exception)
        std::rethrow_exception(loop.first_exception);
}

inline void isoheap_forall(size_t count, void (*body)(size_t, void *), void *arg)
{
    if (body)
        isoheap_forall(count, [body, arg](size_t i) { body(i, arg); });
    else
        shmemx_forall(count, body, arg);
}
}

// A macro, as an overload could not take the C form, whose function may throw too.
// A tool that defines the routine puts its name in parentheses.
#define shmemx_forall(...) isoheap_forall(__VA_ARGS__)

#endif
