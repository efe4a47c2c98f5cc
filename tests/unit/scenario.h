/* Steps for tests in which PE 0 of the cluster sends on one lane, in simulated time. */
#ifndef TESTS_SCENARIO_H
#define TESTS_SCENARIO_H

#include "base/os.h"
#include "tests/unit/cluster.h"
#include "transport/wire.h"

#define TIMEOUT (3 * ISO_SECOND)

extern const struct iso_place word;
extern struct iso_lane *lane;

void start(struct cluster_config config);
void finish(void);

/* Of 1, to `word`. */
void add(struct iso_lane *on, int pe, size_t times);
uint64_t value_on(int pe);

uint64_t count_on(int pe, enum iso_counter counter);

/* Hands PE 0 a message, as if the link had. */
void deliver(int source, struct iso_wire_header header, const char *body, size_t bytes);

/* True in a child process, which has started, and in which the job must then end with that message,
 * at a time from `earliest` to `latest`. */
bool expect_ending(const char *message);
extern uint64_t earliest, latest;

#endif
