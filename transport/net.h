/* Operations on PEs whose memory is not mapped here, over UCX. Any thread may call at any time.
 *
 * Small operations become records in a numbered stream to their target, whose CPU applies them in
 * order. Large ones do too over TCP, and otherwise use UCX's own puts and gets. A thread of the
 * transport's keeps both moving. A lost peer, or a failure in UCX after start-up, ends the job. */
#ifndef ISO_NET_H
#define ISO_NET_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/status.h"

struct iso_net_config {
    int pe;
    int n_pes;
    uint64_t token; /* the job's secret; a message without it is ignored */
    bool batching;
    uint64_t peer_timeout; /* 0 is none */
    int watched_pe;        /* one to keep in touch with even if there is no traffic, or -1 */
    /* What `pe` got from iso_net_address, in memory from malloc. */
    void *(*address_of)(int pe);
    void (*host_of)(int pe, char *name, size_t room);
    bool (*is_on_this_host)(int pe);
    void (*place_thread)(void); /* called by the progress thread as it starts */
};

enum iso_net_flags {
    ISO_NET_LATER = 1,     /* the local buffer is not needed until the next quiet */
    ISO_NET_MORE = 2,      /* more operations follow at once, so this one is not alone */
    ISO_NET_UNTRACKED = 4, /* the library's own signal: quiet does not wait for it */
};

#define ISO_NET_ALL_PES (-1)

/* Loads UCX, but does not start it. */
const char *iso_net_version_string(void);

/* Before opening, if no peer on this host will be reached through UCX. */
void iso_net_skip_shared_memory(void);

/* Start-up: open, publish the address, set the regions, start. */
iso_status iso_net_open(void);
void iso_net_address(const void **address, size_t *bytes);
iso_status iso_net_start(const struct iso_net_config *config);

/* Has UCX allocate memory over the caller's reservation. It lasts until iso_net_close. */
iso_status iso_net_allocate(void *start, size_t bytes);

/* A region may grow, by whole extents. */
void iso_net_set_region(unsigned region, char *base, size_t size);

/* Whether registering memory pins its pages, as RDMA devices do. */
bool iso_net_pins_pages(void);

/* Writes UCX's description of its devices and transports. */
void iso_net_describe(FILE *out);

/* From now on, all peers have started, and must answer. */
void iso_net_expect_answers(void);

/* From now on, peers may go away. Takes no lock. */
void iso_net_expect_silence(void);

/* Whether the calling thread was interrupted inside the transport. */
bool iso_net_is_held_here(void);

/* Keeps every thread out of UCX and the launcher, as the process is about to end. */
void iso_net_freeze(void);

/* With `for_good`, a thread that calls in afterwards waits for ever instead of crashing. */
void iso_net_close(bool for_good);

void iso_net_put(int pe, struct iso_place dest, const void *source, size_t bytes, unsigned flags);
void iso_net_get(int pe, void *dest, struct iso_place source, size_t bytes, unsigned flags);
void iso_net_put_strided(int pe, struct iso_place dest, const void *source,
                         const struct iso_strides *strides, unsigned flags);
void iso_net_get_strided(int pe, void *dest, struct iso_place source,
                         const struct iso_strides *strides, unsigned flags);

/* `fetched` is NULL, or receives the old value. */
void iso_net_atomic(int pe, struct iso_place word, const struct iso_atomic *atomic, void *fetched,
                    unsigned flags);

/* The put, and then the atomic, which the target sees only after the data. */
void iso_net_put_signal(int pe, struct iso_place dest, const void *source, size_t bytes,
                        struct iso_place word, const struct iso_atomic *signal, unsigned flags);

void iso_net_fence(void);
void iso_net_quiet(int pe);

/* Whether anything has yet to leave, or to be answered. */
bool iso_net_is_moving(void);

/* Sends every open batch, because the caller is about to wait. */
void iso_net_flush(void);

/* Makes progress, unless another thread is doing so. While a thread keeps polling, the progress
 * thread stands aside. */
void iso_net_poll(void);

/* The same for a caller that may or may not be waiting: it also flushes, if no operation was
 * issued since the previous call. */
void iso_net_glance(void);

/* A count that changes whenever something arrives or completes. */
uint64_t iso_net_activity(void);

#endif
