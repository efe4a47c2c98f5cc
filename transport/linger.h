/* A program that sends and then spins on its own memory gets each answer from the progress thread,
 * whose waking costs more than the message did. So a thread that keeps doing that *lingers*: it
 * polls for the answer before its last call returns.
 *
 * A *turn* lasts from one burst to the next, and its *steps* are the calls that send at once or
 * quiet. A thread lingers only after several like turns in a row, each with arrivals and without a
 * wait in the library, and for at most twice as long as it stayed away by itself. If it turns out
 * to have had work to do meanwhile, twice as many like turns are needed the next time. */
#ifndef ISO_LINGER_H
#define ISO_LINGER_H

struct iso_engine;

/* These concern the calling thread, which does not hold the engine's lock. */
void iso_linger_begin_turn(const struct iso_engine *engine);
void iso_linger_note_wait(void);

/* May poll, so the caller holds no lane's lock either. */
void iso_linger_after_step(struct iso_engine *engine);

#endif
