/* Which link the job uses. Each PE offers those that its host is fit for, the offers are merged in
 * the handshake, and every PE then draws the same conclusion. */
#ifndef ISO_NETWORK_CHOICE_H
#define ISO_NETWORK_CHOICE_H

#include <stdbool.h>
#include <stdio.h>

#include "base/group.h"

struct iso_link;

/* A bit for each driver. Offers are merged with `&`. */
unsigned iso_choice_offer(const struct iso_group *job);

struct iso_choice {
    const struct iso_link_driver *driver;
    bool may_admit_strangers; /* the user has named a link that some host is not fit for */
    bool is_final;            /* or else there is another to try if this one does not open */
};

struct iso_choice iso_choice_make(unsigned offers, bool is_one_host);

/* The link that opens anywhere. */
const struct iso_link_driver *iso_choice_last_resort(void);

/* Leaves it out of this process's later offers. */
void iso_choice_withdraw(const struct iso_link_driver *driver);

/* 0, or the `ulimit -l` that keeps this PE from a link that the job would otherwise take. */
size_t iso_choice_low_pin_limit(void);

/* These are for use outside a job. The first is what a job on hosts like this one would take, and
 * the second opens a link that will carry nothing. */
struct iso_choice iso_choice_alone(void);
iso_status iso_choice_open_idle(const struct iso_link_driver *driver, struct iso_link **made);
void iso_choice_print_versions(FILE *out);
void iso_choice_print_links(FILE *out);

#endif
