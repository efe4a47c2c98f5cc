/* Collective steps, built from publishing and fences. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "runtime/boot/boot.h"

/* Up to this size every PE reads every other's data. Beyond it only PE 0 does, for one more fence,
 * so that the job's look-ups grow with its size and not with the square. */
#define SMALL_JOB 8

struct key {
    char chars[16];
};

static struct key next_key(void)
{
    struct key key;
    snprintf(key.chars, sizeof key.chars, "%u", iso_boot.steps++);
    return key;
}

void iso_boot_broadcast(int root, void *data, size_t bytes)
{
    struct key key = next_key();
    if (iso_boot.group.pe == root)
        iso_boot_publish(key.chars, data, bytes);
    iso_boot_fence();
    if (iso_boot.group.pe == root)
        return;
    size_t sent;
    void *copy = iso_boot_look_up(root, key.chars, &sent);
    if (sent != bytes)
        iso_fatal("PE %d runs another version of Isoheap; install the same one on all hosts", root);
    memcpy(data, copy, bytes);
    free(copy);
}

void iso_boot_node_broadcast(void *data, size_t bytes)
{
    iso_boot_broadcast(iso_boot.local_pes[0], data, bytes);
}

void iso_boot_fold(const void *mine, size_t bytes, iso_boot_folder *fold, void *result,
                   size_t result_bytes)
{
    const struct iso_group *group = &iso_boot.group;
    struct key key = next_key();
    iso_boot_publish(key.chars, mine, bytes);
    iso_boot_fence();
    for (int pe = 0; pe < group->size && (group->size <= SMALL_JOB || group->pe == 0); pe++) {
        size_t sent = bytes;
        void *theirs = pe == group->pe ? NULL : iso_boot_look_up(pe, key.chars, &sent);
        fold(result, pe, theirs ? theirs : mine, sent);
        free(theirs);
    }
    if (group->size > SMALL_JOB)
        iso_boot_broadcast(0, result, result_bytes);
}

struct tally {
    iso_status worst;
    int pe; /* the lowest with that status */
};

static void count_ballot(void *result, int pe, const void *ballot, size_t bytes)
{
    (void)bytes;
    struct tally *tally = result;
    if (*(const iso_status *)ballot > tally->worst)
        *tally = (struct tally){*(const iso_status *)ballot, pe};
}

iso_status iso_boot_vote(iso_status mine)
{
    struct tally tally = {ISO_OK, 0};
    iso_boot_fold(&mine, sizeof mine, count_ballot, &tally, sizeof tally);
    if (tally.worst == ISO_FAILED) {
        iso_boot_broadcast(tally.pe, iso_failure(), ISO_FAILURE_SIZE);
        if (tally.pe != 0) /* PE 0 is the one that will print it */
            iso_describe_failure("on PE %d, %s", tally.pe, iso_failure());
    }
    return tally.worst;
}
