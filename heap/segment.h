/* Memory that the PEs of a node share. Local rank 0 creates a segment and the others attach to it.
 * Only its user can open it, and it has no name unless there is no other way to pass it on, so it
 * vanishes with the last process however that ends. New memory is zero. */
#ifndef ISO_SEGMENT_H
#define ISO_SEGMENT_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/group.h"
#include "base/mappings.h"
#include "base/settings.h"

/* What an attacher needs to know. */
struct iso_segment_ticket {
    int id; /* System V's */
    dev_t device;
    ino_t inode;
    char path[512];
};

struct iso_segment {
    enum iso_segment_kind kind;
    size_t size;
    void *address;
    int fd; /* -1 for System V */
    struct iso_segment_ticket ticket;
};

struct iso_segment_request {
    enum iso_segment_kind kind;
    size_t size;
    void *address;    /* of the caller's reservation, or NULL to let the kernel choose */
    size_t needed_at; /* a range that this PE must be able to commit */
    size_t needed;
};

const char *iso_segment_kind_name(enum iso_segment_kind kind);

/* The size of the pages behind a kind: larger than usual for a file in hugetlbfs. */
size_t iso_segment_page_size(enum iso_segment_kind kind);

/* Collective: gives each node a segment, mapped whole for reading and writing. Fails on every PE
 * or on none, and a failure leaves the reservation in place. */
iso_status iso_segment_share(const struct iso_group *group,
                             const struct iso_segment_request *request,
                             struct iso_segment *segment);

/* A memfd of this process's own, mapped whole. */
iso_status iso_segment_create_alone(size_t size, struct iso_segment *segment);

/* Maps another process's such segment over part of a reservation. */
iso_status iso_segment_map_other(const struct iso_segment *theirs, void *address);

/* Maps all of it once more. With *address NULL, the kernel chooses where. */
iso_status iso_segment_attach(const struct iso_segment *segment, void **address);

/* Mappings outlive this; their owner detaches by unmapping them. */
void iso_segment_close(struct iso_segment *segment);

bool iso_segment_can_fill_up(const struct iso_segment *segment);

/* Makes sure that a range can be written without a SIGBUS, where a file system can fill up. */
iso_status iso_segment_commit(const struct iso_segment *segment, size_t offset, size_t bytes);

/* Narrows the whole pages [*start, *end) to a run that may hold data, or to nothing. There is no
 * data between the old start and the new one, and the new end is beyond the old start. */
void iso_segment_find_data(const struct iso_segment *segment, size_t *start, size_t *end);

/* Copies whole words into new memory, and skips zeros so that they cost none. No memory tool
 * objects to what it reads. */
void iso_copy_sparsely(void *dest, const void *source, size_t bytes);

/* Whether the mapping is one of the segment. For the file and ucx kinds, any shared one counts. */
bool iso_segment_is_behind(const struct iso_segment *segment, const struct iso_mapping *mapping);

/* A descriptor to map it copy-on-write, such that the copies outlast its pages; or -1. */
int iso_segment_fd_for_copies(const struct iso_segment *segment);

#endif
