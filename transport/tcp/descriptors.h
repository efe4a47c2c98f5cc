/* All of a link's descriptors, and the epoll set that watches them. None blocks, none has the
 * number of a standard stream, and none stays open in a child, which could otherwise hold a dead
 * PE's connections and ports. */
#ifndef ISO_TCP_DESCRIPTORS_H
#define ISO_TCP_DESCRIPTORS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

struct iso_tcp_link;

/* Embedded in whatever has a descriptor. `ready` may be called when nothing is. */
struct iso_tcp_watch {
    void (*ready)(struct iso_tcp_link *link, struct iso_tcp_watch *watch, uint32_t events);
    int fd; /* or -1 */
};

struct iso_tcp_descriptors {
    int epoll;
    struct iso_tcp_watch **by_fd;
    size_t room;
    struct iso_tcp_descriptors *next; /* in the process */
};

iso_status iso_tcp_descriptors_open(struct iso_tcp_descriptors *set);
void iso_tcp_descriptors_close(struct iso_tcp_descriptors *set); /* and all that are left in it */

/* These give the watch a descriptor that is watched for input, or else set errno. */
bool iso_tcp_open_socket(struct iso_tcp_descriptors *set, struct iso_tcp_watch *watch, int family);
bool iso_tcp_open_accepted(struct iso_tcp_descriptors *set, struct iso_tcp_watch *watch,
                           int listener);
bool iso_tcp_open_timer(struct iso_tcp_descriptors *set, struct iso_tcp_watch *watch);

void iso_tcp_watch_for(const struct iso_tcp_descriptors *set, const struct iso_tcp_watch *watch,
                       uint32_t events);
void iso_tcp_watch_move(struct iso_tcp_descriptors *set, struct iso_tcp_watch *from,
                        struct iso_tcp_watch *to);
void iso_tcp_watch_close(struct iso_tcp_descriptors *set, struct iso_tcp_watch *watch);

/* Calls `ready` for those that are, and returns whether any was. */
bool iso_tcp_descriptors_poll(const struct iso_tcp_descriptors *set, struct iso_tcp_link *link);

/* Whether the error is a lack of descriptors or memory. */
bool iso_tcp_is_shortage(int error);

struct iso_tcp_error_text {
    char chars[128];
};

/* As strerror, but names the limit to raise. */
struct iso_tcp_error_text iso_tcp_error_format(int error);

#endif
