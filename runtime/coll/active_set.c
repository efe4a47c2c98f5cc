/* An active set becomes a team on its first use, and is then as fast as one. Its members have no
 * parent team to agree through, so each posts its proposals in a table in its own arena, and reads
 * its partners'. Nobody writes to a PE that has not arrived, so no state of pSync can matter. */
#include <stdio.h>

#include "base/log.h"
#include "runtime/coll/split.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/wait.h"
#include "runtime/comm/words.h"

#define ROWS 32          /* for threads that meet new sets at the same time */
#define POSTS_PER_ROW 64 /* a partner is less than two proposals of under 32 posts ahead */

#define MAX_CACHED 512 /* sets; any more are made and destroyed in each call */
#define CACHE_SIZE 2048

_Static_assert(MAX_CACHED < CACHE_SIZE, "a search ends at a free entry");

union post {
    uint64_t word;
    struct {
        uint16_t number;
        struct iso_slot_proposal proposal;
    };
};

struct table {
    uint64_t keys[ROWS];
    uint64_t posts[ROWS][POSTS_PER_ROW];
};

static struct iso_place table_place;

static struct {
    struct entry {
        uint64_t key;
        struct iso_team *team;
    } entries[CACHE_SIZE];
    int count;
} cache;

struct iso_team *iso_last_active_set;

struct rendezvous {
    struct iso_members members;
    int index;
    uint64_t key;
    unsigned row;
    unsigned posts;
    int awaited_pe;
};

static struct table *own_table(void)
{
    return (struct table *)iso_own(table_place);
}

static void describe(const void *subject, struct iso_wait_details *details)
{
    const struct rendezvous *rendezvous = subject;
    snprintf(details->text, sizeof details->text,
             "for PE %d to join the active set with start %d, stride %d and size %d",
             rendezvous->awaited_pe, rendezvous->members.start, rendezvous->members.stride,
             rendezvous->members.size);
}

static bool read_post(const struct rendezvous *rendezvous, union post *post)
{
    uint64_t keys[ROWS];
    iso_words_get(rendezvous->awaited_pe, keys, table_place, sizeof keys);
    __atomic_thread_fence(__ATOMIC_ACQUIRE); /* or a post could be from the row's earlier use */
    for (size_t row = 0; row < ROWS; row++) {
        if (keys[row] != rendezvous->key)
            continue;
        size_t index = row * POSTS_PER_ROW + rendezvous->posts % POSTS_PER_ROW;
        iso_get(iso_default_context(), rendezvous->awaited_pe, &post->word,
                iso_place_plus(table_place, offsetof(struct table, posts) + index * sizeof *post),
                sizeof *post, 0);
        return post->number == (uint16_t)rendezvous->posts;
    }
    return false;
}

/* By dissemination, which counts some proposals twice; that does not change a merge. */
static struct iso_slot_proposal merge_over_tables(void *context, struct iso_slot_proposal proposal)
{
    struct rendezvous *rendezvous = context;
    for (long distance = 1; distance < rendezvous->members.size; distance *= 2) {
        union post post = {.number = (uint16_t)++rendezvous->posts, .proposal = proposal};
        __atomic_store_n(&own_table()->posts[rendezvous->row][rendezvous->posts % POSTS_PER_ROW],
                         post.word, __ATOMIC_RELEASE);
        rendezvous->awaited_pe = iso_member(
            &rendezvous->members, (int)((rendezvous->index + distance) % rendezvous->members.size));
        struct iso_wait wait = {
            .describe = describe, .subject = rendezvous, .polls_remotely = true};
        while (!read_post(rendezvous, &post))
            iso_wait_step(&wait);
        iso_wait_end(&wait);
        proposal = iso_slot_proposal_merge(proposal, post.proposal);
    }
    return proposal;
}

static void take_row(struct rendezvous *rendezvous)
{
    struct iso_backoff backoff = {0};
    while (!__sync_bool_compare_and_swap(&own_table()->keys[rendezvous->row], 0, rendezvous->key))
        if ((rendezvous->row = (rendezvous->row + 1) % ROWS) == 0)
            iso_backoff_step(&backoff);
}

static void leave_row(const struct rendezvous *rendezvous)
{
    ISO_ASSERT(__atomic_load_n(&own_table()->keys[rendezvous->row], __ATOMIC_RELAXED) ==
               rendezvous->key);
    for (size_t i = 0; i < POSTS_PER_ROW; i++)
        __atomic_store_n(&own_table()->posts[rendezvous->row][i], 0, __ATOMIC_RELAXED);
    __atomic_store_n(&own_table()->keys[rendezvous->row], 0, __ATOMIC_RELEASE);
}

static void add_to_cache(uint64_t key, struct iso_team *team)
{
    ISO_ASSERT(key != 0); /* which marks a free entry */
    size_t index = key % CACHE_SIZE;
    while (!__sync_bool_compare_and_swap(&cache.entries[index].key, 0, key))
        index = (index + 1) % CACHE_SIZE;
    __atomic_store_n(&cache.entries[index].team, team, __ATOMIC_RELEASE);
}

static ISO_COLD struct iso_team *make_team(struct iso_members members, uint64_t key)
{
    struct rendezvous rendezvous = {members, iso_member_index(&members, iso_facts->pe), .key = key};
    struct iso_team *team = iso_team_describe(members);
    unsigned flags = team ? 0 : ISO_SLOT_FAILED;
    if (__atomic_add_fetch(&cache.count, 1, __ATOMIC_RELAXED) > MAX_CACHED)
        flags |= ISO_SLOT_TRANSIENT;

    take_row(&rendezvous);
    flags = iso_team_establish(team, flags, key, merge_over_tables, &rendezvous);
    if (!team || (flags & ISO_SLOT_FAILED))
        iso_fatal("a PE of the active set has no room for another team; destroy some, as at most "
                  "%d can be live, and fewer if the heap's file system is full",
                  ISO_TEAM_LIMIT);
    struct iso_tag tag = {.kind = ISO_SYNC};
    iso_exchange(team, tag, NULL); /* nobody reads the table any more */
    leave_row(&rendezvous);

    team->transient = flags & ISO_SLOT_TRANSIENT;
    if (team->transient) {
        __atomic_fetch_sub(&cache.count, 1, __ATOMIC_RELAXED);
        iso_exchange(team, tag, NULL); /* nor can the next rendezvous of this set find old posts */
    } else {
        add_to_cache(key, team);
    }
    return team;
}

struct iso_team *iso_active_set_begin(struct iso_members members, uint64_t psync)
{
    if (members.size == 1)
        members.stride = 1;
    /* Distinct sets have distinct keys: a job has fewer than 2^29 PEs. */
    uint64_t key = iso_mix((uint64_t)members.size << 35 | (uint64_t)members.start << 6 |
                           iso_log2((size_t)members.stride));
    if (iso_threads_requested())
        key = iso_mix(key + psync) | 1;

    for (size_t index = key % CACHE_SIZE;; index = (index + 1) % CACHE_SIZE) {
        uint64_t found = __atomic_load_n(&cache.entries[index].key, __ATOMIC_ACQUIRE);
        if (found == 0)
            return make_team(members, key);
        if (found != key)
            continue;
        struct iso_team *team = __atomic_load_n(&cache.entries[index].team, __ATOMIC_ACQUIRE);
        if (!iso_threads_requested())
            __atomic_store_n(&iso_last_active_set, team, __ATOMIC_RELEASE);
        return team;
    }
}

void iso_active_sets_open(void)
{
    table_place = iso_arena_reserve(sizeof(struct table));
}

void iso_active_sets_close(void)
{
    iso_last_active_set = NULL;
    if (cache.count > 0)
        memset(&cache, 0, sizeof cache);
}
