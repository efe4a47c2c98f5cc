/* Tells apart the processes that inherit one rank's environment: a PE, the programs that it starts,
 * and the next program of a launched script. A PE locks bytes of the launcher's folder on its host,
 * which lasts exactly as long as the process. Where that folder cannot be
 * reached, every process takes itself for the rank's only one. Private to runtime/boot. */
#ifndef ISO_CLAIM_H
#define ISO_CLAIM_H

#include <stdbool.h>

/* Whether another process was this rank's PE, or had reserved it, when this one began. */
bool iso_claim_is_taken(void);

/* Keeps the rank for this process, unless it is taken. If the process then succeeds without ever
 * taking it, though another ran alone for that reason, it fails at exit. */
void iso_claim_reserve(void);

/* At each start, before the launcher is chosen: a reservation that was never used has lapsed. */
void iso_claim_settle(void);

/* Before the first fence: takes the rank, and waits until the job's previous program has ended on
 * this host. A PMIx server counts a process that disconnects out of any fence that is under way. */
void iso_claim_rank(void);

/* Once the rank is taken: how many programs have been its PE before. The count is the size of a
 * file in that folder, which the launcher removes. */
unsigned iso_claim_earlier_programs(void);

/* After the first fence: the job's next program must wait for this process. */
void iso_claim_host(void);

#endif
