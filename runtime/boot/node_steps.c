/* Steps among the PEs of one node go through a small segment of shared memory. On a node where some
 * PE cannot attach it, each is a fence of that node alone. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>

#include "base/arith.h"
#include "base/assert.h"
#include "base/log.h"
#include "base/os.h"
#include "runtime/boot/steps.h"

#define BROADCAST_PIECE (32 * ISO_KIB)

/* Steps write to the two halves in turn, so one barrier each keeps writers off readers. */
struct iso_node_segment {
    uint64_t cookie; /* in another namespace, the same id means something else */
    int32_t id;
    uint32_t attached;
    uint32_t arrivals;
    char secret[32];
    char pieces[2][BROADCAST_PIECE];
    char slots[][2][ISO_BOOT_MAX_REDUCED];
};

struct ticket {
    uint64_t cookie;
    int64_t id; /* or -1 */
};

static size_t segment_size(const struct iso_boot *boot)
{
    return sizeof *boot->segment + (size_t)boot->group.local_size * sizeof *boot->segment->slots;
}

static struct iso_node_segment *attach(const struct iso_boot *boot, int id)
{
    struct shmid_ds found;
    if (shmctl(id, IPC_STAT, &found) != 0 || found.shm_segsz != segment_size(boot))
        return NULL;
    void *address = shmat(id, NULL, 0);
    return address == (void *)-1 ? NULL : address;
}

/* System V's kind is the one that reaches into other user and process namespaces. */
void iso_node_steps_offer(struct iso_boot *boot)
{
    struct ticket ticket = {0, -1};
    if (boot->group.local_rank != 0 || boot->group.local_size == 1)
        return;
    int id = shmget(IPC_PRIVATE, segment_size(boot), IPC_CREAT | IPC_EXCL | 0600);
    if (id >= 0) {
        boot->segment = attach(boot, id);
        if (shmctl(id, IPC_RMID, NULL) != 0) /* it lasts while somebody is attached */
            iso_say("warning: cannot remove System V segment %d: %m", id);
    }
    if (boot->segment) {
        ticket = (struct ticket){iso_mix(iso_now()), id};
        boot->segment->cookie = ticket.cookie;
        boot->segment->id = id;
    }
    boot->launcher->publish(boot, ISO_SCOPE_NODE, "ticket", &ticket, sizeof ticket);
}

void iso_node_steps_attach(struct iso_boot *boot)
{
    if (boot->group.local_rank != 0) {
        size_t bytes;
        struct ticket *ticket = iso_boot_look_up(boot, boot->local_pes[0], "ticket", &bytes);
        if (bytes == sizeof *ticket && ticket->id >= 0)
            boot->segment = attach(boot, (int)ticket->id);
        if (boot->segment && boot->segment->cookie != ticket->cookie)
            iso_node_steps_close(boot);
        free(ticket);
    }
    if (boot->segment)
        __atomic_fetch_add(&boot->segment->attached, 1, __ATOMIC_RELAXED);
}

void iso_node_steps_confirm(struct iso_boot *boot)
{
    if (boot->segment && __atomic_load_n(&boot->segment->attached, __ATOMIC_RELAXED) !=
                             (uint32_t)boot->group.local_size)
        iso_node_steps_close(boot);
    if (!boot->segment && boot->group.local_size > 1)
        iso_debug("not all PEs of this node share a System V segment, so each step is a fence");
}

void iso_node_steps_close(struct iso_boot *boot)
{
    if (boot->segment && shmdt(boot->segment) != 0)
        iso_say("warning: shmdt: %m");
    boot->segment = NULL;
}

static bool has_lost_a_pe(const struct iso_boot *boot)
{
    struct shmid_ds found;
    return shmctl(boot->segment->id, IPC_STAT, &found) == 0 &&
           found.shm_nattch < (shmatt_t)boot->group.local_size;
}

static void barrier(struct iso_boot *boot)
{
    uint32_t *arrivals = &boot->segment->arrivals;
    uint32_t all = ++boot->node_steps * (uint32_t)boot->group.local_size;
    uint32_t seen = __atomic_add_fetch(arrivals, 1, __ATOMIC_ACQ_REL);
    if (seen == all)
        iso_futex_wake(arrivals);
    for (; seen < all; seen = __atomic_load_n(arrivals, __ATOMIC_ACQUIRE)) {
        iso_futex_wait(arrivals, seen, boot->is_supervised ? ISO_FOREVER : 200 * ISO_MS);
        /* In this order, as a PE also detaches once it has passed the last barrier. */
        if (!boot->is_supervised && has_lost_a_pe(boot) &&
            __atomic_load_n(arrivals, __ATOMIC_ACQUIRE) < all) {
            iso_describe_failure("another PE of this host has died or given up during start-up");
            iso_boot_give_up(boot);
        }
    }
}

/* `data` is NULL on a PE that has nothing to give. */
static void publish_and_fence(struct iso_boot *boot, const void *data, size_t bytes,
                              char key[ISO_STEP_KEY_SIZE])
{
    if (!boot->launcher->fence_node && boot->group.local_size < boot->group.size) {
        iso_describe_failure("the PEs of this host cannot share a System V segment, which a job on "
                             "several hosts needs unless its launcher has PMIx");
        iso_boot_give_up(boot);
    }
    snprintf(key, ISO_STEP_KEY_SIZE, "node%u", boot->node_steps++);
    if (data)
        boot->launcher->publish(boot, ISO_SCOPE_NODE, key, data, bytes);
    boot->counts.fences++;
    (boot->launcher->fence_node ? boot->launcher->fence_node : boot->launcher->fence)(boot);
}

void iso_boot_node_reduce(struct iso_boot *boot, void *data, size_t bytes, iso_boot_merger *merge)
{
    ISO_ASSERT(bytes <= ISO_BOOT_MAX_REDUCED);
    if (boot->group.local_size == 1)
        return;
    if (boot->segment) {
        unsigned half = boot->node_steps % 2;
        memcpy(boot->segment->slots[boot->group.local_rank][half], data, bytes);
        barrier(boot);
        for (int rank = 0; rank < boot->group.local_size; rank++)
            merge(data, boot->segment->slots[rank][half]);
        return;
    }
    char key[ISO_STEP_KEY_SIZE];
    publish_and_fence(boot, data, bytes, key);
    for (int rank = 0; rank < boot->group.local_size; rank++) {
        _Alignas(uint64_t) char theirs[ISO_BOOT_MAX_REDUCED];
        if (rank == boot->group.local_rank)
            continue;
        iso_boot_read(boot, boot->local_pes[rank], key, theirs, bytes);
        merge(data, theirs);
    }
}

void iso_boot_node_broadcast(struct iso_boot *boot, int root, void *data, size_t bytes)
{
    bool is_root = boot->group.local_rank == root;
    if (boot->group.local_size == 1)
        return;
    if (!boot->segment) {
        char key[ISO_STEP_KEY_SIZE];
        publish_and_fence(boot, is_root ? data : NULL, bytes, key);
        if (!is_root)
            iso_boot_read(boot, boot->local_pes[root], key, data, bytes);
        return;
    }
    for (size_t at = 0; at < bytes; at += BROADCAST_PIECE) {
        char *piece = boot->segment->pieces[boot->node_steps % 2];
        size_t length = iso_min(bytes - at, BROADCAST_PIECE);
        if (is_root)
            memcpy(piece, (char *)data + at, length);
        barrier(boot);
        if (!is_root)
            memcpy((char *)data + at, piece, length);
    }
}

void iso_boot_node_share_secret(struct iso_boot *boot, void *secret, size_t bytes)
{
    bool is_leader = boot->group.local_rank == 0;
    if (boot->group.local_size == 1)
        return;
    ISO_ASSERT(boot->segment && bytes <= sizeof boot->segment->secret);
    if (is_leader)
        memcpy(boot->segment->secret, secret, bytes);
    barrier(boot);
    if (!is_leader)
        memcpy(secret, boot->segment->secret, bytes);
    barrier(boot);
    if (is_leader)
        explicit_bzero(boot->segment->secret, bytes);
}
