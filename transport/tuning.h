/* The transport's constants that trade time for messages or memory. Any positive values are
 * correct. docs/network.md gives users the figures that follow from these. */
#ifndef ISO_TUNING_H
#define ISO_TUNING_H

#include "base/arith.h"
#include "base/os.h"

/* When a batch leaves (pacing.c) */

/* After this long, an operation does not belong to the one before it. After the shorter time, it
 * does not if a peer's batch has come in between, which it probably answers. */
#define ISO_BURST_GAP (100 * ISO_US)
#define ISO_ANSWER_GAP (2 * ISO_US)

/* Flags that may leave at once in one burst: enough for a grid's neighbours, and too few to keep a
 * stream with fences from filling its batches. */
#define ISO_FLAGS_PER_BURST 4

/* How long a busy sender keeps its batches, which fill more slowly the more there are. */
#define ISO_SHORTEST_HOLD (2 * ISO_MS)
#define ISO_HOLD_PER_BATCH (50 * ISO_US)
#define ISO_LONGEST_HOLD (15 * ISO_MS)

/* Who polls (engine.c) */

/* The timer's period while there is work for it. Two find an idle sender within a millisecond. */
#define ISO_TICK (420 * ISO_US)

/* A poller does the timer's work this early, as waking the progress thread would take its core. */
#define ISO_EARLY_TICK (ISO_TICK / 4)

/* A program that polled this lately is taken to be waiting still. */
#define ISO_STILL_POLLING (100 * ISO_US)

/* Handing the link back takes two system calls; this many cost about one wait for the timer. */
#define ISO_HAND_BACKS 512

/* On a link that cannot wake it, the progress thread backs off from the first to the second. */
#define ISO_SHORTEST_POLL_INTERVAL (20 * ISO_US)
#define ISO_LONGEST_POLL_INTERVAL ISO_MS

/* Long enough for the atomics that a biased lock then saves to pay for revoking the bias. */
#define ISO_RUN_FOR_BIAS 512

/* Memory (lane.c, batch.c, streams.c) */

/* For the open batches of all lanes: 32 KiB for each of 782 nodes. Those of the largest size are
 * for a few streams only, as they would not stay in the cache. */
#define ISO_MOST_OPEN (30 * ISO_MIB)
#define ISO_MOST_OPEN_FOR_LARGEST (4 * ISO_MIB)

/* Bytes in flight to one peer, and to all. The first fills 100 Gbit/s over a 300 us round trip. */
#define ISO_WINDOW (4 * ISO_MIB)
#define ISO_MOST_IN_FLIGHT (16 * ISO_MIB)

/* Buffers that are kept for reuse, so that a full window never goes back to malloc. */
#define ISO_MOST_SPARE (6 * ISO_MIB)

/* An acknowledgement is asked for early enough not to stall the stream, and rarely otherwise. */
#define ISO_ASK_AFTER_BYTES (ISO_WINDOW / 4)
#define ISO_ASK_AFTER_BATCHES 64

/* A target cannot make answers wait, so its readers share this much between them, and ask for no
 * more at a time. Each may always ask for one record's worth. */
#define ISO_ANSWERS_PER_TARGET (16 * ISO_MIB)

/* Less is copied, so that the sender need not wait for the link. */
#define ISO_SHORTEST_ZERO_COPY (48 * ISO_KIB)

/* A blocking put gets its source back when that is acknowledged, or else copied in case it must be
 * sent again. Copying this much takes about as long as a round trip. */
#define ISO_LONGEST_RECLAIM_COPY (256 * ISO_KIB)

/* RMA (rma.c, keys.c, registry.c) */

/* Under way at once, so that batches never queue for long and little is pinned. A piece counts for
 * at least the second, which bounds their number too. */
#define ISO_MOST_RMA (16 * ISO_MIB)
#define ISO_LEAST_RMA_PIECE (16 * ISO_KIB)

/* Less is copied through a registered buffer, which is quicker than registering it. */
#define ISO_BOUNCE_SIZE (16 * ISO_KIB)

/* A small window pins little for a lone word, and a large one is a huge page. The bound is on the
 * keys of each kind, which reach 512 MiB and 16 GiB. */
#define ISO_SMALL_WINDOW (64 * ISO_KIB)
#define ISO_LARGE_WINDOW (2 * ISO_MIB)
#define ISO_MOST_KEYS 8192

/* A card's tables are finite. Past the first count a PE registers only large windows, and past the
 * second, which is 64 GiB of them, none. */
#define ISO_MOST_SMALL_WINDOWS 1024
#define ISO_MOST_WINDOWS 32768

/* A fence that had to wait two round trips for a lone put has this many more go as records. */
#define ISO_PUTS_WITHOUT_RMA 64

/* Faults (liveness.c) */

/* A peer is asked this often within the time-out, so that a few lost probes do not count. */
#define ISO_ROUNDS_PER_TIMEOUT 30
#define ISO_LONGEST_ROUND (5 * ISO_SECOND)

/* The first may end before the peer has been asked. */
#define ISO_STALLED_ROUNDS 2

/* A connection that never worked is tried again after this long, which keeps a PE from spinning. */
#define ISO_RETRY_AFTER (250 * ISO_MS)

/* A silent connection is replaced after half the time-out, or the first if that is less; and then
 * each time that the second has passed, as TCP alone would back off for longer. */
#define ISO_LONGEST_SILENCE (10 * ISO_SECOND)
#define ISO_TIME_TO_CONNECT (500 * ISO_MS)

#endif
