/* A network in one process, behind the transport's link interface. From a seed it delays, reorders,
 * refuses and drops messages. It reads a message only when that leaves. It lands a one-sided put
 * some time after its source is free, and in no order with any other, as several cards may. */
#ifndef TESTS_FABRIC_H
#define TESTS_FABRIC_H

#include "transport/link.h"

struct fabric_config {
    int pes;
    uint64_t seed;
    uint64_t shortest_delay;
    uint64_t longest_delay;
    unsigned failures_per_1000; /* of messages, each of which takes its connection down */
    bool sends_late;            /* no send ends inside its call */
    bool has_rdma;
    unsigned refusals_per_1000; /* of registrations */
    unsigned stalls_per_1000;   /* of sends and transfers, which find no room */
    bool has_descriptor;
    bool takes_no_payload;

    /* With `serve`, time is simulated, and one PE's poll has the others polled through it.
     * Without, time is real and each PE polls for itself. */
    void (*serve)(int pe);
    void (*observe)(void); /* optional; called after everything that lands */
};

struct fabric_counts {
    uint64_t messages;
    uint64_t bytes;
    uint64_t transfers;
    uint64_t registered_bytes;
    uint64_t reconnections;
    uint64_t placed;    /* payloads that it has received straight into place */
    uint64_t last_send; /* when */
};

void fabric_open(const struct fabric_config *config);
void fabric_close(void);

struct iso_link *fabric_link(int pe);
struct fabric_counts fabric_counts(int sender);

uint64_t fabric_now(void);
void fabric_advance(uint64_t time);

/* Lets a moment of simulated time pass, in which the other PEs are served. */
void fabric_serve_others(int pe);

/* A stalled PE receives nothing until it resumes. */
void fabric_stall(int pe, bool stalled);

/* Until that time, whatever the PE sends or is sent vanishes, and its connection with it, silently.
 */
void fabric_cut_off(int pe, uint64_t until);

/* The sends that the PE has made so far neither leave nor end, until their connection is closed. */
void fabric_hold_sends(int pe);

#endif
