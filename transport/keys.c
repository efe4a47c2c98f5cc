#include "transport/keys.h"

#include <search.h>

#include "base/assert.h"
#include "transport/allocate.h"

#define SMALL_WINDOW (64 * ISO_KIB)
#define LARGE_WINDOW (2 * ISO_MIB)
#define MAX_KEYS 8192 /* of each kind */

static enum iso_window_kind kind_of(const struct iso_key *key)
{
    return key->size == SMALL_WINDOW ? ISO_WINDOW_SMALL : ISO_WINDOW_LARGE;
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
        link->ops->close_key(link, key->handle);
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

void iso_keys_close(struct iso_keys *keys)
{
    while (keys->tree)
        iso_keys_forget(keys, *(struct iso_key **)keys->tree);
}

static void ask(struct iso_engine *engine, const struct iso_key *window,
                struct iso_link_packed_key *answer)
{
    struct iso_stream *stream = iso_stream_to(&engine->streams, window->pe);
    struct iso_batch *batch = iso_batch_take(&engine->streams.pool, ISO_BATCH_SMALLEST);
    unsigned rank = iso_route_to(engine->liveness.routes, window->pe).rank;
    struct iso_awaited *awaited = (struct iso_awaited *)iso_batch_end(batch) - 1;
    *awaited = (struct iso_awaited){{(char *)answer}, sizeof *answer, 0};
    iso_batch_seal(
        batch, ISO_WIRE_RECORDS,
        iso_wire_write_range(batch->body, ISO_WIRE_KEY, rank, window->start, window->size),
        (char *)awaited);
    iso_engine_wait_for_batch(engine, stream, iso_stream_append(stream, batch));
}

static struct iso_key *fetch(struct iso_keys *keys, const struct iso_key *window)
{
    struct iso_link *link = keys->engine->link;
    struct iso_link_packed_key answer = {0};
    ask(keys->engine, window, &answer);
    struct iso_key *key = find(keys, window);
    if (key) /* another thread was quicker */
        return key;
    enum iso_window_kind kind = kind_of(window);
    if (keys->counts[kind] >= MAX_KEYS)
        iso_keys_forget(keys, TAILQ_FIRST(&keys->by_age[kind]));
    key = iso_net_reallocate(NULL, sizeof *key);
    *key = *window;
    key->address = answer.address;
    /* The callers count on real RDMA, if this end has it: emulated, a put may store a word twice.
     */
    bool is_usable = answer.address && (answer.has_rdma || !link->has_rdma);
    key->handle = is_usable ? link->ops->open_key(link, key->pe, &answer) : NULL;
    iso_net_need(tsearch(key, &keys->tree, compare), sizeof *key);
    TAILQ_INSERT_TAIL(&keys->by_age[kind], key, entry);
    keys->counts[kind]++;
    return key;
}

static struct iso_key window_around(int pe, struct iso_place place, size_t size)
{
    return (struct iso_key){pe, {iso_round_down(place.offset, size), place.region}, size};
}

struct iso_key *iso_keys_hold(struct iso_keys *keys, int pe, struct iso_place place, size_t bytes)
{
    struct iso_key window = window_around(pe, place, LARGE_WINDOW);
    struct iso_key *key = find(keys, &window);
    if (!key && bytes < LARGE_WINDOW / 4) {
        window = window_around(pe, place, SMALL_WINDOW);
        key = find(keys, &window);
    }
    /* Small transfers that are scattered this widely would each pay a round trip for their key. */
    if (!key && (bytes >= ISO_WIRE_MAX_DATA || keys->counts[ISO_WINDOW_SMALL] < MAX_KEYS))
        key = fetch(keys, &window);
    if (!key || !key->handle)
        return NULL;
    key->transfers++;
    return key;
}
