/* Notes from one PE's race detector to another's. Each PE has a ring for every sender. A note
 * leaves on the default context, ahead of any later operation on it to the same PE. */
#ifndef ISO_MAIL_H
#define ISO_MAIL_H

#include "base/memory.h"
#include "base/status.h"
#include "runtime/inspect/race/access.h"

#define ISO_NOTE_ENTRIES 3

enum iso_note_kind {
    ISO_NOTE_CLOCK,   /* a piece of the clock with which the thread's next notes begin */
    ISO_NOTE_ACCESS,  /* to the receiver's memory */
    ISO_NOTE_RELEASE, /* of an object that the receiver keeps */
    ISO_NOTE_MESSAGE, /* the same, for the active message that follows */
    ISO_NOTE_QUERY,   /* for the clock of such an object, or of a word */
};

struct iso_note {
    uint8_t kind;
    uint8_t thread;
    uint8_t count; /* of entries */
    bool is_first; /* piece */
    bool is_last;
    uint8_t region;
    uint64_t epoch; /* never less than that of the note before */
    union {
        struct iso_clock_entry entries[ISO_NOTE_ENTRIES];
        struct {
            uint64_t address; /* of the site */
            union iso_traits traits;
            size_t offset;
            size_t block; /* so many bytes, `count` times, `stride` apart */
            size_t stride;
            size_t count;
        } access;
        struct {
            uint64_t object; /* or the word's offset */
            size_t width;    /* 0 for an object */
            uint64_t ticket;
        } sync;
    };
};

/* Before the heap opens, and after the last use. */
iso_status iso_mail_open(void);
void iso_mail_close(void);

/* One thread at a time. Waits while the ring is full. */
void iso_mail_send(int pe, const struct iso_note *note);

/* One thread at a time: how many of the sender's notes are here, and one of them. */
size_t iso_mail_count(int sender);
const struct iso_note *iso_mail_peek(int sender, size_t ahead);
void iso_mail_pop(int sender);

/* Counts the times that somebody has asked this PE to read its notes, and is a futex. Only PEs of
 * the same node can ask. */
uint32_t *iso_mail_bell(void);

/* Any thread may ask a question. It takes a ticket, sends that in a query, and awaits the clock. */
uint64_t iso_mail_take_ticket(void);
void iso_mail_await_answer(int pe, uint64_t ticket, struct iso_clock *clock,
                           void (*meanwhile)(void));

/* It may coarsen the clock. */
void iso_mail_answer(int pe, uint64_t ticket, struct iso_clock *clock);

#endif
