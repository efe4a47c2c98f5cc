#include "runtime/boot/node_steps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>

#include "base/arith.h"
#include "base/assert.h"
#include "base/log.h"
#include "base/os.h"
#include "runtime/boot/boot.h"
#include "runtime/boot/client.h"

#define BROADCAST_PIECE (32 * ISO_KIB)

/* Steps write to the two halves in turn, so one barrier each keeps writers off readers. */
struct segment {
    uint64_t cookie; /* in another namespace, the same id means something else */
    uint32_t attached;
    uint32_t arrivals;
    char pieces[2][BROADCAST_PIECE];
    char slots[][2][ISO_BOOT_MAX_REDUCED];
};

struct ticket {
    uint64_t cookie;
    int64_t id; /* or -1 */
};

static struct {
    struct segment *segment; /* NULL if the steps are fences */
    unsigned steps;
} node;

static const struct iso_group *const group = &iso_boot.group;

static size_t segment_size(void)
{
    return sizeof *node.segment + (size_t)group->local_size * sizeof *node.segment->slots;
}

static struct segment *attach(int id)
{
    struct shmid_ds found;
    if (shmctl(id, IPC_STAT, &found) != 0 || found.shm_segsz != segment_size())
        return NULL;
    void *address = shmat(id, NULL, 0);
    return address == (void *)-1 ? NULL : address;
}

/* System V's kind is the one that reaches into other user and process namespaces. */
void iso_node_steps_offer(void)
{
    struct ticket ticket = {0, -1};
    node.steps = 0;
    if (group->local_rank != 0 || group->local_size == 1)
        return;
    int id = shmget(IPC_PRIVATE, segment_size(), IPC_CREAT | IPC_EXCL | 0600);
    if (id >= 0) {
        node.segment = attach(id);
        if (shmctl(id, IPC_RMID, NULL) != 0) /* it lasts while somebody is attached */
            iso_say("warning: cannot remove System V segment %d: %m", id);
    }
    if (node.segment) {
        ticket = (struct ticket){iso_mix(iso_now()), id};
        node.segment->cookie = ticket.cookie;
    }
    iso_boot_publish_on_node("ticket", &ticket, sizeof ticket);
}

void iso_node_steps_attach(void)
{
    if (group->local_rank != 0) {
        size_t bytes;
        struct ticket *ticket = iso_boot_look_up(iso_boot.local_pes[0], "ticket", &bytes);
        if (bytes == sizeof *ticket && ticket->id >= 0)
            node.segment = attach((int)ticket->id);
        if (node.segment && node.segment->cookie != ticket->cookie)
            iso_node_steps_close();
        free(ticket);
    }
    if (node.segment)
        __atomic_fetch_add(&node.segment->attached, 1, __ATOMIC_RELAXED);
}

void iso_node_steps_confirm(void)
{
    if (node.segment &&
        __atomic_load_n(&node.segment->attached, __ATOMIC_RELAXED) != (uint32_t)group->local_size)
        iso_node_steps_close();
    if (!node.segment && group->local_size > 1)
        iso_debug("not all PEs of this node share a System V segment, so each step is a fence");
}

void iso_node_steps_close(void)
{
    if (node.segment && shmdt(node.segment) != 0)
        iso_say("warning: shmdt: %m");
    node.segment = NULL;
}

static void barrier(void)
{
    uint32_t *arrivals = &node.segment->arrivals;
    uint32_t all = ++node.steps * (uint32_t)group->local_size;
    uint32_t seen = __atomic_add_fetch(arrivals, 1, __ATOMIC_ACQ_REL);
    if (seen == all)
        iso_futex_wake(arrivals);
    for (; seen < all; seen = __atomic_load_n(arrivals, __ATOMIC_ACQUIRE))
        iso_futex_wait(arrivals, seen, ISO_FOREVER);
}

/* `data` is NULL on a PE that has nothing to give. */
static struct iso_key publish_and_fence(const void *data, size_t bytes)
{
    struct iso_key key = iso_numbered_key("node", node.steps++);
    if (data)
        iso_boot_publish_on_node(key.chars, data, bytes);
    iso_store_fence_node();
    return key;
}

void iso_boot_node_reduce(void *data, size_t bytes, iso_boot_merger *merge)
{
    ISO_ASSERT(bytes <= ISO_BOOT_MAX_REDUCED);
    if (group->local_size == 1)
        return;
    if (node.segment) {
        unsigned half = node.steps % 2;
        memcpy(node.segment->slots[group->local_rank][half], data, bytes);
        barrier();
        for (int rank = 0; rank < group->local_size; rank++)
            merge(data, node.segment->slots[rank][half]);
        return;
    }
    struct iso_key key = publish_and_fence(data, bytes);
    for (int rank = 0; rank < group->local_size; rank++) {
        _Alignas(uint64_t) char theirs[ISO_BOOT_MAX_REDUCED];
        if (rank == group->local_rank)
            continue;
        iso_store_read(iso_boot.local_pes[rank], key.chars, theirs, bytes);
        merge(data, theirs);
    }
}

void iso_boot_node_broadcast(int root, void *data, size_t bytes)
{
    bool is_root = group->local_rank == root;
    if (group->local_size == 1)
        return;
    if (!node.segment) {
        struct iso_key key = publish_and_fence(is_root ? data : NULL, bytes);
        if (!is_root)
            iso_store_read(iso_boot.local_pes[root], key.chars, data, bytes);
        return;
    }
    for (size_t at = 0; at < bytes; at += BROADCAST_PIECE) {
        char *piece = node.segment->pieces[node.steps % 2];
        size_t length = iso_min(bytes - at, BROADCAST_PIECE);
        if (is_root)
            memcpy(piece, (char *)data + at, length);
        barrier();
        if (!is_root)
            memcpy((char *)data + at, piece, length);
    }
}
