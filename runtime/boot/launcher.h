/* What start-up needs of whatever started the job. Each folder here implements it, and boot.c lists
 * them. An all-gather is enough: it can be the fence, with look-ups served from what it brought.
 * A failure after the join ends the job. Private to runtime/boot. */
#ifndef ISO_LAUNCHER_H
#define ISO_LAUNCHER_H

#include "base/compiler.h"
#include "runtime/boot/boot.h"

enum iso_scope {
    ISO_SCOPE_JOB,
    ISO_SCOPE_NODE
};

struct iso_launcher {
    int threads;     /* that it keeps in this process */
    bool supervises; /* as in boot.h */

    /* These three may be called from a signal handler. The last says whether the rank is another
     * process's, such as the PE that has started this one. */
    bool (*is_present)(void);
    long (*rank_hint)(void);
    bool (*is_taken)(void);

    /* Optional: takes the rank, even if the job is joined through another launcher. */
    void (*take)(void);

    /* Begins each start, and sets the group's pe, size and local_size, and local_pes: from malloc,
     * in any order. Leaving is for the end of the process, and may follow a join that failed. */
    iso_status (*join)(struct iso_boot *boot);
    void (*leave)(bool may_exec);

    /* As in boot.h. A job of one PE calls none. A key is published once in a start. */
    void (*publish)(const struct iso_boot *boot, enum iso_scope scope, const char *key,
                    const void *data, size_t bytes);
    void *(*look_up)(int pe, const char *key, size_t *bytes);
    void (*fence)(const struct iso_boot *boot);
    void (*barrier)(const struct iso_boot *boot);

    /* Optional: a fence of this node's PEs. Without it, they must be able to share memory. */
    void (*fence_node)(const struct iso_boot *boot);

    /* Optional, and as in boot.h. */
    void (*keep)(int pe, const char *key);
    bool (*is_lost)(void);
    void (*abort)(int status);
    void (*await_all_exits)(const struct iso_boot *boot);
};

extern const struct iso_launcher iso_pmix_launcher ISO_HIDDEN;
extern const struct iso_launcher iso_pmi_launcher ISO_HIDDEN;
extern const struct iso_launcher iso_lent_launcher ISO_HIDDEN;
extern const struct iso_launcher iso_single_launcher ISO_HIDDEN;

#endif
