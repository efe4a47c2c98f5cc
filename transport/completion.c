/* Fence and quiet. A stream keeps its own order, so a fence has work only where direct transfers
 * run beside one. */
#include "transport/state.h"

static bool has_met(const struct iso_net_peer *peer, const struct iso_marks *marks)
{
    return iso_reached(peer->done.batch, marks->batch) && peer->done.replies >= marks->replies &&
           peer->done.direct >= marks->direct;
}

void iso_net_list_busy(struct iso_net_peer *peer)
{
    peer->listed_busy = true;
    peer->fences_at_first = iso_net.fences;
    peer->next_busy = iso_net.busy;
    ISO_POKE(iso_net.busy, peer);
}

/* Makes sure that the peer will report on everything issued so far. */
static struct iso_marks ask_for_report(struct iso_net_peer *peer)
{
    if (!iso_reached(peer->done.batch, peer->issued.batch) &&
        !iso_reached(peer->asked, peer->issued.batch)) {
        iso_net_send_soon(peer);
        peer->ask = true;
    }
    return peer->issued;
}

static bool is_at_goal(struct iso_net_peer *peer, const struct iso_marks *goal)
{
    if (peer->done.direct < goal->direct)
        iso_net_flush_direct(peer);
    return has_met(peer, goal);
}

void iso_net_complete_peer(struct iso_net_peer *peer)
{
    if (!peer->listed_busy)
        return;
    struct iso_backoff backoff = {0};
    uint64_t fences = iso_net.fences;
    struct iso_marks goal = ask_for_report(peer);
    iso_net_close_all();
    iso_net_send_closed();
    while (!is_at_goal(peer, &goal))
        iso_net_wait_step(&backoff);
    iso_backoff_end(&backoff);
    if (fences > peer->fences_at_first)
        peer->fences_at_first = fences;
}

/* Also drops the peers that have nothing left. */
static bool all_are_at_goal(void)
{
    bool all = true;
    for (struct iso_net_peer **link = &iso_net.busy; *link;) {
        struct iso_net_peer *peer = *link;
        all &= is_at_goal(peer, &peer->goal);
        if (has_met(peer, &peer->issued)) {
            peer->listed_busy = false;
            ISO_POKE(*link, peer->next_busy);
        } else {
            link = &peer->next_busy;
        }
    }
    return all;
}

/* Other threads raise the goals meanwhile, but each only once, as it then waits for them too. */
static void complete_all(void)
{
    static uint64_t begun;
    static uint64_t finished;
    uint64_t ticket = ++begun;
    uint64_t direct_puts = iso_net.direct_puts;
    struct iso_backoff backoff = {0};

    for (struct iso_net_peer *peer = iso_net.busy; peer; peer = peer->next_busy)
        peer->goal = ask_for_report(peer);
    iso_net_close_all();
    iso_net_send_closed();
    while (finished < ticket) {
        if (all_are_at_goal())
            finished = begun;
        else
            iso_net_wait_step(&backoff);
    }
    iso_backoff_end(&backoff);
    iso_net.direct_puts_done = iso_max(iso_net.direct_puts_done, direct_puts);
}

void iso_net_quiet(int pe)
{
    iso_net_lock();
    iso_net.quiet_is_habit = iso_net.just_waited = true;
    if (pe == ISO_NET_ALL_PES)
        complete_all();
    else if (iso_net.peers[pe])
        iso_net_complete_peer(iso_net.peers[pe]);
    iso_net_unlock();
}

void iso_net_fence(void)
{
    iso_net_lock();
    iso_net.fences++;
    if (iso_net.direct_puts_done < iso_net.direct_puts)
        complete_all();
    iso_net_unlock();
}

bool iso_net_is_moving(void)
{
    return ISO_PEEK(iso_net.open_batches) > 0 || ISO_PEEK(iso_net.unsent_batches) > 0 ||
           ISO_PEEK(iso_net.awaited_bytes) > 0 || ISO_PEEK(iso_net.direct_bytes) > 0;
}
