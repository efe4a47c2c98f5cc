/* An active set becomes a team on its first use, and is then as fast as one. Its members have no
 * parent team to agree through, so each posts its bids on a board in its own arena, and reads its
 * partners'. Nobody writes to a PE that has not arrived, so no state of pSync can matter. */
#include <stdio.h>

#include "base/log.h"
#include "runtime/coll/split.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/wait.h"

#define BOARD_ROWS 32    /* for threads that meet new sets at the same time */
#define BOARD_HISTORY 64 /* a partner is less than two bids of under 32 posts ahead */

#define MAX_KEPT 512 /* sets; any more are made and destroyed in each call */
#define TABLE_SIZE 2048

union post {
    uint64_t word;
    struct {
        uint16_t number;
        struct iso_bid bid;
    };
};

struct board {
    uint64_t keys[BOARD_ROWS];
    uint64_t posts[BOARD_ROWS][BOARD_HISTORY];
};

static struct iso_place board_place;

static struct {
    struct kept {
        uint64_t key;
        struct iso_team *team;
    } table[TABLE_SIZE];
    int count;
} kept;

struct iso_team *iso_last_active_set;

struct meeting {
    struct iso_members members;
    int index;
    uint64_t key;
    unsigned row;
    unsigned posts;
    int awaited_pe;
};

static struct board *own_board(void)
{
    return (struct board *)iso_own(board_place);
}

static void describe(const void *subject, struct iso_wait_details *details)
{
    const struct meeting *meeting = subject;
    snprintf(details->text, sizeof details->text,
             "for PE %d to join the active set with start %d, stride %d and size %d",
             meeting->awaited_pe, meeting->members.start, meeting->members.stride,
             meeting->members.size);
}

static bool read_post(const struct meeting *meeting, union post *post)
{
    uint64_t keys[BOARD_ROWS];
    iso_get(iso_default_context(), meeting->awaited_pe, keys, board_place, sizeof keys, 0);
    __atomic_thread_fence(__ATOMIC_ACQUIRE); /* or a post could be from the row's earlier use */
    for (size_t row = 0; row < BOARD_ROWS; row++) {
        if (keys[row] != meeting->key)
            continue;
        size_t index = row * BOARD_HISTORY + meeting->posts % BOARD_HISTORY;
        iso_get(iso_default_context(), meeting->awaited_pe, &post->word,
                iso_place_plus(board_place, offsetof(struct board, posts) + index * sizeof *post),
                sizeof *post, 0);
        return post->number == (uint16_t)meeting->posts;
    }
    return false;
}

/* By dissemination, which counts some bids twice; that does not change a merge. */
static struct iso_bid merge_over_board(void *context, struct iso_bid bid)
{
    struct meeting *meeting = context;
    for (long distance = 1; distance < meeting->members.size; distance *= 2) {
        union post post = {.number = (uint16_t)++meeting->posts, .bid = bid};
        __atomic_store_n(&own_board()->posts[meeting->row][meeting->posts % BOARD_HISTORY],
                         post.word, __ATOMIC_RELEASE);
        meeting->awaited_pe = iso_member(
            &meeting->members, (int)((meeting->index + distance) % meeting->members.size));
        struct iso_wait wait = {.describe = describe, .subject = meeting, .polls_remotely = true};
        while (!read_post(meeting, &post))
            iso_wait_step(&wait);
        iso_wait_end(&wait);
        bid = iso_bid_merge(bid, post.bid);
    }
    return bid;
}

static void take_row(struct meeting *meeting)
{
    struct iso_backoff backoff = {0};
    while (!__sync_bool_compare_and_swap(&own_board()->keys[meeting->row], 0, meeting->key))
        if ((meeting->row = (meeting->row + 1) % BOARD_ROWS) == 0)
            iso_backoff_step(&backoff);
}

static void leave_row(const struct meeting *meeting)
{
    memset(own_board()->posts[meeting->row], 0, sizeof own_board()->posts[meeting->row]);
    __atomic_store_n(&own_board()->keys[meeting->row], 0, __ATOMIC_RELEASE);
}

static void keep(uint64_t key, struct iso_team *team)
{
    size_t index = key % TABLE_SIZE;
    while (!__sync_bool_compare_and_swap(&kept.table[index].key, 0, key))
        index = (index + 1) % TABLE_SIZE;
    __atomic_store_n(&kept.table[index].team, team, __ATOMIC_RELEASE);
}

static ISO_COLD struct iso_team *meet(struct iso_members members, uint64_t key)
{
    struct meeting meeting = {members, iso_member_index(&members, iso_facts->pe), .key = key};
    struct iso_team *team = iso_team_describe(members);
    unsigned flags = team ? 0 : ISO_BID_FAILED;
    if (__atomic_add_fetch(&kept.count, 1, __ATOMIC_RELAXED) > MAX_KEPT)
        flags |= ISO_BID_TRANSIENT;

    take_row(&meeting);
    flags = iso_team_establish(team, flags, key, merge_over_board, &meeting);
    if (!team || (flags & ISO_BID_FAILED))
        iso_fatal("a PE of the active set has no room for another team; destroy some, as at most "
                  "%d can be live, and fewer if the heap's file system is full",
                  ISO_TEAM_LIMIT);
    struct iso_tag tag = {.kind = ISO_SYNC};
    iso_exchange(team, tag, NULL); /* nobody reads the board any more */
    leave_row(&meeting);

    team->transient = flags & ISO_BID_TRANSIENT;
    if (team->transient) {
        __atomic_fetch_sub(&kept.count, 1, __ATOMIC_RELAXED);
        iso_exchange(team, tag, NULL); /* nor can the next meeting of this set find old posts */
    } else {
        keep(key, team);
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

    for (size_t index = key % TABLE_SIZE;; index = (index + 1) % TABLE_SIZE) {
        uint64_t found = __atomic_load_n(&kept.table[index].key, __ATOMIC_ACQUIRE);
        if (found == 0)
            return meet(members, key);
        if (found != key)
            continue;
        struct iso_team *team = __atomic_load_n(&kept.table[index].team, __ATOMIC_ACQUIRE);
        if (!iso_threads_requested())
            __atomic_store_n(&iso_last_active_set, team, __ATOMIC_RELEASE);
        return team;
    }
}

void iso_active_sets_open(void)
{
    board_place = iso_arena_reserve(sizeof(struct board));
}

void iso_active_sets_close(void)
{
    iso_last_active_set = NULL;
    if (kept.count > 0)
        memset(&kept, 0, sizeof kept);
}
