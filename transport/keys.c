#include "transport/keys.h"

#include <search.h>

#include "base/assert.h"
#include "transport/allocate.h"
#include "transport/registry.h"

static enum iso_window_kind kind_of(const struct iso_key *key)
{
    return key->size == ISO_SMALL_WINDOW ? ISO_WINDOW_SMALL : ISO_WINDOW_LARGE;
}

static int compare(const void *left, const void *right)
{
    const struct iso_key *a = left;
    const struct iso_key *b = right;
    size_t first[] = {(size_t)a->pe, a->start.offset, a->start.region, a->size};
    size_t second[] = {(size_t)b->pe, b->start.offset, b->start.region, b->size};
    return memcmp(first, second, sizeof first); /* any order will do */
}

static struct iso_key *find(const struct iso_keys *keys, const struct iso_key *wanted)
{
    struct iso_key *const *node = tfind(wanted, &keys->tree, compare);
    return node ? *node : NULL;
}

void iso_keys_open(struct iso_keys *keys, struct iso_engine *engine)
{
    *keys = (struct iso_keys){.engine = engine};
    for (size_t kind = 0; kind < ISO_WINDOW_KINDS; kind++)
        TAILQ_INIT(&keys->by_age[kind]);
}

static void free_if_unused(const struct iso_keys *keys, struct iso_key *key)
{
    struct iso_link *link = keys->engine->link;
    if (!key->is_forgotten || key->transfers > 0)
        return;
    if (key->handle)
        link->rma->close_key(link, key->handle);
    free(key);
}

void iso_keys_forget(struct iso_keys *keys, struct iso_key *key)
{
    if (key->is_forgotten)
        return;
    tdelete(key, &keys->tree, compare);
    TAILQ_REMOVE(&keys->by_age[kind_of(key)], key, entry);
    keys->counts[kind_of(key)]--;
    key->is_forgotten = true;
    free_if_unused(keys, key);
}

void iso_keys_let_go(struct iso_keys *keys, struct iso_key *key)
{
    ISO_ASSERT(key->transfers > 0);
    key->transfers--;
    free_if_unused(keys, key);
}

/* One that has not been opened has a thread that still waits for it, as the process ends. */
void iso_keys_close(struct iso_keys *keys)
{
    for (size_t kind = 0; kind < ISO_WINDOW_KINDS; kind++)
        while (keys->counts[kind] > 0)
            iso_keys_forget(keys, TAILQ_FIRST(&keys->by_age[kind]));
}

static struct iso_key *ask(struct iso_keys *keys, const struct iso_key *window)
{
    struct iso_streams *streams = &keys->engine->streams;
    struct iso_key *key = iso_net_reallocate(NULL, sizeof *key);
    *key = *window;
    key->answer = iso_net_zeroed(sizeof *key->answer);
    iso_net_need(tsearch(key, &keys->tree, compare), sizeof *key);

    struct iso_batch *batch = iso_batch_take(&streams->pool, ISO_BATCH_SMALLEST);
    unsigned rank = iso_route_to(keys->engine->liveness.routes, key->pe).rank;
    struct iso_awaited *awaited = (struct iso_awaited *)iso_batch_end(batch) - 1;
    *awaited = (struct iso_awaited){{(char *)key->answer}, sizeof *key->answer, 0};
    iso_batch_seal(batch, ISO_WIRE_RECORDS,
                   iso_wire_write_range(batch->body, ISO_WIRE_KEY, rank, key->start, key->size),
                   (char *)awaited);
    key->request = iso_stream_append(iso_stream_to(streams, key->pe), batch, ISO_LEFT_LIBRARY);
    return key;
}

static void open_key(struct iso_keys *keys, struct iso_key *key)
{
    struct iso_link *link = keys->engine->link;
    enum iso_window_kind kind = kind_of(key);
    if (keys->counts[kind] >= ISO_MOST_KEYS)
        iso_keys_forget(keys, TAILQ_FIRST(&keys->by_age[kind]));
    key->address = key->answer->address;
    key->handle = key->address ? link->rma->open_key(link, key->pe, key->answer->packed) : NULL;
    free(key->answer);
    key->answer = NULL;
    TAILQ_INSERT_TAIL(&keys->by_age[kind], key, entry);
    keys->counts[kind]++;
}

static struct iso_key window_around(int pe, struct iso_place place, size_t size)
{
    return (struct iso_key){pe, {iso_round_down(place.offset, size), place.region}, size};
}

struct iso_key *iso_keys_hold(struct iso_keys *keys, int pe, struct iso_place place, size_t bytes,
                              struct iso_ticket *ticket)
{
    struct iso_key window = window_around(pe, place, ISO_LARGE_WINDOW);
    struct iso_key *key = find(keys, &window);
    if (!key && iso_window_for(bytes) == ISO_SMALL_WINDOW) {
        window = window_around(pe, place, ISO_SMALL_WINDOW);
        key = find(keys, &window);
    }
    /* Small transfers that are scattered this widely would each pay a round trip for their key. */
    if (!key && (bytes >= ISO_WIRE_MAX_DATA || keys->counts[ISO_WINDOW_SMALL] < ISO_MOST_KEYS))
        key = ask(keys, &window);
    if (key && key->answer) {
        struct iso_stream *stream = iso_stream_to(&keys->engine->streams, pe);
        if (stream->completed < key->request) {
            *ticket = iso_engine_await_batch(keys->engine, ISO_TICKET_ROOM, stream, key->request);
            return NULL;
        }
        open_key(keys, key);
    }
    if (!key || !key->handle)
        return NULL;
    key->transfers++;
    return key;
}
