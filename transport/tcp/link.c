/* The link's life cycle, and its timer. */
#include "transport/tcp/link.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/annotate.h"
#include "base/assert.h"
#include "base/secret.h"
#include "transport/host.h"
#include "transport/site.h"
#include "transport/tcp/state.h"

/* Beside a connection to each PE: the listeners, the arrivals, and attempts. */
#define SPARE_DESCRIPTORS 128

static void set_timer(struct iso_tcp_link *link, bool runs)
{
    struct timespec tick = iso_timespec(runs ? ISO_TCP_TICK : 0);
    link->timer_runs = runs;
    if (timerfd_settime(link->timer.fd, 0, &(struct itimerspec){tick, tick}, NULL) != 0)
        iso_fatal_network("cannot set the network's timer: %m");
}

void iso_tcp_start_timer(struct iso_tcp_link *link)
{
    if (!link->timer_runs)
        set_timer(link, true);
}

void iso_tcp_note_shortage(struct iso_tcp_link *link, const char *verb, int error)
{
    if (!link->has_said_shortage)
        iso_say("warning: cannot %s a connection, which ends the job if it lasts: %s", verb,
                iso_tcp_error_format(error).chars);
    link->has_said_shortage = true;
    errno = error;
}

static void tick(struct iso_tcp_link *link, struct iso_tcp_watch *timer, uint32_t events)
{
    (void)events;
    uint64_t ticks;
    if (read(timer->fd, &ticks, sizeof ticks) != sizeof ticks)
        return;
    bool has_arrivals = iso_tcp_listen_tick(link);
    if (!iso_tcp_attempts_tick(link) && !has_arrivals)
        set_timer(link, false);
}

/* An epoll set is readable for as long as any of its members is ready. */
static bool arm(struct iso_link *base)
{
    (void)base;
    return true;
}

static void disconnect(struct iso_link *base)
{
    struct iso_tcp_link *link = iso_tcp_link_of(base);
    iso_annotate_ignore_library_writes(true);
    iso_tcp_peers_close(link);
    iso_tcp_descriptors_close(&link->descriptors);
    iso_annotate_ignore_library_writes(false);
}

/* A program's ThreadSanitizer sees each use of a descriptor, but not the lock around it. */

static bool send_unseen(struct iso_link *base, int pe, struct iovec *parts,
                        struct iso_link_request *request)
{
    iso_annotate_ignore_library_writes(true);
    bool is_taken = iso_tcp_send(base, pe, parts, request);
    iso_annotate_ignore_library_writes(false);
    return is_taken;
}

static void reconnect_unseen(struct iso_link *base, int pe, unsigned generation, bool has_worked)
{
    iso_annotate_ignore_library_writes(true);
    iso_tcp_reconnect(base, pe, generation, has_worked);
    iso_annotate_ignore_library_writes(false);
}

static bool poll_unseen(struct iso_link *base)
{
    iso_annotate_ignore_library_writes(true);
    bool happened = iso_tcp_poll(base);
    iso_annotate_ignore_library_writes(false);
    return happened;
}

static void close_link(struct iso_link *base)
{
    struct iso_tcp_link *link = iso_tcp_link_of(base);
    disconnect(base);
    iso_tcp_interfaces_close(&link->interfaces);
    free(link->read_buffer);
    iso_secret_free(link->keys, sizeof *link->keys);
    free(link);
}

static const struct iso_link_ops ops = {
    .send = send_unseen,
    .reconnect = reconnect_unseen,
    .poll = poll_unseen,
    .arm = arm,
    .is_moving = iso_tcp_is_moving,
    .locate = iso_tcp_locate,
    .disconnect = disconnect,
    .close = close_link,
};

static void list_resources(struct iso_tcp_link *link)
{
    iso_text_add(&link->resources, "unix/memory ");
    for (size_t i = 0; i < link->interfaces.chosen; i++) {
        char resource[sizeof "tcp/ " + IF_NAMESIZE];
        snprintf(resource, sizeof resource, "tcp/%s ", link->interfaces.all[i].name);
        if (!strstr(link->resources.chars, resource))
            iso_text_add(&link->resources, "%s", resource);
    }
}

static iso_status start(struct iso_tcp_link *link)
{
    const struct iso_link_config *config = &link->config;
    link->peers = calloc((size_t)config->n_pes, sizeof(struct iso_tcp_peer *));
    /* malloc would put it just past the start of a page, which is slow; see padding_for. */
    link->read_buffer = aligned_alloc(iso_page_size(), ISO_TCP_READ_BUFFER);
    if (!link->peers || !link->read_buffer)
        return iso_fail("malloc has no memory for a table of %d PEs", config->n_pes);
    link->keys = iso_secret_allocate(sizeof *link->keys);
    if (!link->keys)
        return iso_fail("cannot map a page for the node's key: %m");
    if (config->secret_key)
        memcpy(link->keys->secret_key, config->secret_key, sizeof link->keys->secret_key);
    iso_host_allow_descriptors(SPARE_DESCRIPTORS + (size_t)config->n_pes);
    if (iso_tcp_keys_complete(link->keys) != ISO_OK ||
        iso_tcp_descriptors_open(&link->descriptors) != ISO_OK)
        return ISO_FAILED;
    if (!iso_tcp_open_timer(&link->descriptors, &link->timer))
        return iso_fail("timerfd_create: %s", iso_tcp_error_format(errno).chars);
    /* A job on one host does not depend on its network, or on settings for one. */
    if ((config->n_pes > config->local_pes || !config->address_of) &&
        iso_tcp_interfaces_open(&link->interfaces, iso_site_value("UCX_NET_DEVICES")) != ISO_OK)
        return ISO_FAILED;
    list_resources(link);
    memcpy(link->contact.public_key, link->keys->public_key, sizeof link->keys->public_key);
    ISO_ASSERT(config->secret_key || config->n_pes == 1);
    return iso_tcp_listen(link);
}

static iso_status open_link(const struct iso_link_config *config, struct iso_link **made)
{
    struct iso_tcp_link *link = calloc(1, sizeof *link);
    if (!link)
        return iso_fail("malloc has no memory for the network");
    link->config = *config;
    link->timer.ready = tick;
    for (unsigned i = 0; i < ISO_TCP_MAX_ARRIVALS; i++)
        link->arrivals[i].watch.fd = -1;
    if (start(link) != ISO_OK) {
        close_link(&link->link);
        return ISO_FAILED;
    }
    link->link = (struct iso_link){
        .ops = &ops,
        .limits = {.payload = ISO_TCP_MAX_PAYLOAD},
        .descriptor = config->must_poll ? -1 : link->descriptors.epoll,
        .address = &link->contact,
        .address_size = offsetof(struct iso_tcp_contact, addresses) +
                        link->listener_count * sizeof(struct iso_tcp_address),
        .resources = link->resources.chars,
    };
    *made = &link->link;
    return ISO_OK;
}

/* Every host has sockets. */
static bool probe(void)
{
    return true;
}

const struct iso_link_driver iso_tcp_driver = {"tcp", "libsodium", probe, sodium_version_string,
                                               open_link};
