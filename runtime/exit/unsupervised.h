/* What a launcher would do for the end of a job, for one that has none that can be counted on: it
 * notices a PE that dies, and holds the PEs until all may close their links. */
#ifndef ISO_UNSUPERVISED_H
#define ISO_UNSUPERVISED_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The program's thread and the monitor may both be in a barrier, so each has its own. */
enum iso_closing {
    ISO_CLOSING_FINALIZE,
    ISO_CLOSING_EXIT,
    ISO_CLOSINGS
};

/* In every PE's arena. */
struct iso_unsupervised_words {
    pthread_mutex_t life; /* the monitor holds it, and the kernel marks it if the process dies */
    uint32_t dead;        /* on each node's first PE: 1 more than a PE that has died */
    uint32_t reported;    /* the same, from another node */
    uint32_t silent;      /* the same, from this PE's link */
    uint32_t has_spread;
    struct iso_closing_words {
        uint32_t arrivals;
        uint32_t releases;
    } closings[ISO_CLOSINGS];
};

/* In a supervised job, all but the last do nothing. This one comes before a start's last step. */
void iso_life_prepare(void);

/* For the monitor: if the process ends in between, its node's other PEs do too. */
void iso_life_begin(void);
void iso_life_end(void);

/* Ends this PE if a neighbour or the launcher has died. Returns how soon to call it again. */
uint64_t iso_life_check(void);

/* For the link, which is about to give a PE up. Returns true, once, if the monitor needs a moment
 * to tell the other nodes. Each would otherwise wait its own time-out for the one before. */
bool iso_life_note_loss(int pe);

/* Collective, in any job. Afterwards no PE needs this one, nor minds if it goes. */
void iso_closing_barrier(enum iso_closing which);

#endif
