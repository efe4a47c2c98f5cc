/* A job of links over sockets in one process, which listen on the loopback interface only. */
#ifndef TESTS_TCP_JOB_H
#define TESTS_TCP_JOB_H

#include "transport/tcp/state.h"

#define TCP_JOB_NUMBER 0x1234567890abcdefU

struct tcp_job {
    int n_pes;
    bool is_one_host; /* or else each PE has its own */
    bool has_lone_keys;
    unsigned look_ups;
    struct tcp_member {
        struct iso_tcp_keys keys;
        uint8_t node_key[ISO_TCP_KEY_SIZE];
        struct iso_tcp_contact contact;
    } * members; /* shared with children */
};

extern struct tcp_job tcp_job;

void tcp_job_open(int n_pes, bool is_one_host);
void tcp_job_close(void);

/* Opens the PE's link, and publishes its address. */
struct iso_link *tcp_job_join(int pe);

int count_descriptors(void);

#endif
