/* A dump prints the state of every PE, once for the job. The monitors make it in a round:
 *
 *  1. The PE that was signalled wakes its node, and the request spreads over a tree of the nodes'
 *     first PEs, their leaders.
 *  2. Each PE writes its state in its arena. Each leader groups those of its node, merges its
 *     children's groups, and offers the result to its parent. The root prints.
 *  3. Word that the round is done goes back down the tree.
 *
 * Any PE may be dead or stopped, so every wait has a deadline. A leader that is not told "done"
 * prints what it has, and any PE of a node stands in for a leader that does not act.
 *
 * A PE needs at most 33 connections for it, and memory that does not grow with the job. */
#ifndef ISO_DUMP_H
#define ISO_DUMP_H

#include <stdbool.h>

/* Before the heap opens. */
void iso_dump_open(void);

/* For the handler of SIGUSR1. */
void iso_dump_request(void);

/* For PE 0's monitor: a round that goes to iso_hang_judge instead of being printed. */
void iso_dump_survey(void);

/* For the handler of SIGTERM: the job's last dump, after which the signal ends this process, within
 * a second whatever happens. Unless the thread `must_stop`, this may return, so that it lets go of
 * any lock that it holds and shows which routine it is calling. */
void iso_dump_terminate(bool must_stop);

/* For the monitor, each time that it wakes and as it ends. */
void iso_dump_poll(void);

#endif
