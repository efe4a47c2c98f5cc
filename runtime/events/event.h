/* What a tool can see the program do. Every event is announced twice on the thread that causes it:
 * before the library acts, with arguments that have passed the library's own checks, and after,
 * with the fields marked "result" filled in. The library's own traffic causes none.
 *
 * iso_routine and iso_caller say which routine it is, and where it was called from. PEs are
 * numbered in the world. Addresses are the caller's: iso_locate gives the place that they name on
 * any PE. */
#ifndef ISO_EVENT_H
#define ISO_EVENT_H

#include "runtime/coll/exchange.h"
#include "runtime/comm/condition.h"
#include "runtime/comm/context.h"
#include "runtime/comm/pattern.h"

/* The memory that one argument names, from its first byte to its last. */
struct iso_extent {
    const char *name; /* in the standard */
    const void *address;
    size_t bytes;     /* 0 if the call has no such argument, or does not touch it */
    size_t alignment; /* that the standard asks of the address */
};

/* Brackets every routine that needs a running job; its other events come in between. */
struct iso_call_event {
    bool any_thread; /* any thread may call it, at any thread level */
    /* The routine is not ending or beginning, but pausing (`after`) or going on (`before`). The
     * calls of a message's handler, or of a loop's other iterations, come in between. */
    bool is_pause;
};

/* A put, get or atomic. When the call returns, the local side is complete unless `nonblocking`, and
 * so is the remote side if it was read. The rest lasts until the context is completed. */
struct iso_access_event {
    enum iso_access_kind {
        ISO_ACCESS_PUT,
        ISO_ACCESS_GET,
        ISO_ACCESS_ATOMIC,
    } kind;
    const struct iso_context *context;
    int pe;
    bool nonblocking;
    size_t bytes; /* of data, without the gaps of a pattern or the signal */
    struct iso_extent remote;
    struct iso_extent local;  /* an atomic has one only if it is nonblocking */
    struct iso_extent signal; /* on the same PE, updated after the data of a put has arrived */
    const struct iso_pattern *pattern; /* NULL if both sides are contiguous */
    const struct iso_atomic *atomic;   /* applied to `remote`, or to the signal of a put */
    const void *fetched;               /* where an atomic's old value goes, or NULL */
};

/* A fence orders the context's earlier accesses to each PE before its later ones, and completes
 * nothing. A quiet completes them. */
struct iso_order_event {
    enum iso_order_kind {
        ISO_ORDER_FENCE,
        ISO_ORDER_QUIET,
        ISO_ORDER_PE_QUIET,
    } kind;
    const struct iso_context *context;
    const int *pes; /* for ISO_ORDER_PE_QUIET, numbered as the context's members are */
    size_t pe_count;
};

/* The parts of an array that an alltoallv touches: an offset and a size, in bytes, for each member.
 */
struct iso_pieces {
    const size_t *offsets;
    const size_t *sizes;
};

/* All members announce it, and hold the team meanwhile, so listeners may make exchanges of their
 * own on it. A collect or an alltoallv is announced twice: as the members tell each other the size
 * of their `source`, when `dest` and `bytes` are still empty, and then as the data moves. */
struct iso_collective_event {
    enum iso_collective kind;
    struct iso_team *team;
    uint64_t number; /* of the team's calls before it */
    /* The call only starts it, and listeners must make no exchange. It lasts until the program has
     * seen its request finish, when an ISO_EVENT_REQUEST repeats these fields but the pattern. */
    bool nonblocking;
    bool is_over;     /* the members have met before it was announced */
    bool spares_root; /* a broadcast does not write the root's dest */
    bool completes;   /* the default context, as a barrier does and a sync does not */
    int root;         /* of a broadcast, numbered in the team */
    size_t bytes;     /* of this PE's part */
    struct iso_extent dest;
    struct iso_extent source;
    const struct iso_pattern *pattern; /* of an all-to-all, for one member */
    /* In place of the pattern, for an alltoallv. The extents then span the gaps too. */
    struct iso_pieces dest_pieces;
    struct iso_pieces source_pieces;
    /* An active set's, at the sizes that the standard asks for. The library neither touches nor
     * checks them. */
    struct iso_extent psync;
    struct iso_extent pwrk;
};

/* A wait or a test on the PE's own variables. */
struct iso_wait_event {
    const struct iso_condition *condition;
    bool blocks;
    const size_t *indices;     /* the program's array for them, or NULL */
    size_t met;                /* result: 0 unless some variable was found to meet the condition */
    const size_t *met_indices; /* result: those `met`, or NULL for all that are not excluded */
};

/* Clearing a lock completes the default context first. */
struct iso_lock_event {
    enum iso_lock_action {
        ISO_LOCK_SET,
        ISO_LOCK_TEST,
        ISO_LOCK_CLEAR,
    } action;
    const void *lock;
    size_t width;
    bool acquired; /* result */
};

/* An allocation has no `old`, a free has no `size`, and a reallocation has both. Each completes the
 * default context, and is a barrier of all PEs. */
struct iso_heap_event {
    const void *old; /* as the program passed it: the library checks it after `before` */
    size_t size;     /* `after`, the largest that any PE asked for */
    bool aligned;    /* the program gave an alignment */
    size_t alignment;
    const void *block; /* result: NULL after a free, or a failure that left `old` as it was */
    size_t room;       /* result: the block's size with its padding */
};

/* A call on a context that neither accesses memory nor orders accesses. */
struct iso_context_event {
    enum iso_context_action {
        ISO_CONTEXT_CREATE,
        ISO_CONTEXT_USE,     /* a question, or the start or stop of a session */
        ISO_CONTEXT_DESTROY, /* which completes it */
    } action;
    const struct iso_context *context; /* NULL before it exists and after it has gone */
    long options;                      /* of a new one */
};

/* A split synchronises the members of `team`, which they hold meanwhile. Destroying a team
 * synchronises nobody, but destroys its contexts. */
struct iso_team_event {
    enum iso_team_action {
        ISO_TEAM_SPLIT,
        ISO_TEAM_SPLIT_2D,
        ISO_TEAM_DESTROY,
    } action;
    struct iso_team *team;          /* the parent, or the one to destroy; NULL after it has gone */
    struct iso_members subset;      /* of ISO_TEAM_SPLIT */
    int xrange;                     /* of ISO_TEAM_SPLIT_2D */
    bool invalid;                   /* those name no team, so the split fails */
    const struct iso_team *made[2]; /* result: NULL where this PE has joined none */
};

/* An active message is sent, or its handler runs. A sender's messages to one PE on one handle are
 * handled in order. A send may run handlers between `before` and `after`, and its message may be
 * handled before `after`. Creating or destroying a handle, and a drain, are each announced as a
 * collective ISO_SYNC once their last handler has run; the last two complete the default context.
 */
struct iso_message_event {
    enum iso_message_action {
        ISO_MESSAGE_SEND,
        ISO_MESSAGE_HANDLE,
    } action;
    uint32_t handle;        /* the same on all members, and unlike any other that they have now */
    int pe;                 /* the target, or the source */
    struct iso_extent data; /* a handler's is the library's private copy */
};

/* The job ends without an error. Every PE's memory can be reached until `after` has returned. */
struct iso_end_event {
    enum iso_end_cause {
        ISO_END_FINALIZE,          /* the last shmem_finalize, whose barrier comes in between */
        ISO_END_IMPLICIT_FINALIZE, /* the same, as a program that called start_pes exits */
        ISO_END_EXIT, /* any other: a thread of the library announces it, and the program's run on
                       */
    } cause;
    size_t heap_capacity;
    size_t heap_high_water;
    uint64_t deadline; /* these two only for a termination */
    bool reaches_other_nodes;
};

/* The library accepts a call that the standard forbids. */
struct iso_tolerated_event {
    const char *message; /* what is wrong, and the remedy */
    bool is_error;       /* other libraries would corrupt memory */
};

enum iso_event_kind {
    ISO_EVENT_CALL,
    ISO_EVENT_ACCESS,
    ISO_EVENT_ORDER,
    ISO_EVENT_COLLECTIVE,
    ISO_EVENT_REQUEST,
    ISO_EVENT_WAIT,
    ISO_EVENT_LOCK,
    ISO_EVENT_HEAP,
    ISO_EVENT_CONTEXT,
    ISO_EVENT_TEAM,
    ISO_EVENT_MESSAGE,
    ISO_EVENT_STACK,
    ISO_EVENT_END,
    ISO_EVENT_TERMINATION, /* by SIGTERM: `before` on every PE, and then `after`, with `end`, on one
                            */
    ISO_EVENT_TOLERATED,
    ISO_EVENT_KINDS
};

struct iso_event {
    enum iso_event_kind kind;
    union {
        struct iso_call_event call;
        struct iso_access_event access;
        struct iso_order_event order;
        struct iso_collective_event collective;
        struct iso_wait_event wait;
        struct iso_lock_event lock;
        struct iso_heap_event heap;
        struct iso_context_event context;
        struct iso_team_event team;
        struct iso_message_event message;
        struct iso_region stack; /* that a task takes, and another thread may have had */
        struct iso_end_event end;
        struct iso_tolerated_event tolerated;
    };
};

#endif
