/* The last step of start-up, in which the PEs compare what each has made. */
#ifndef ISO_OUTCOME_H
#define ISO_OUTCOME_H

#include "runtime/boot/boot.h"

/* Collective. `heap` is the node's status in opening its heap, and `rest` this PE's in everything
 * after that. Returns ISO_TAKEN if some node has no heap, or their heaps are not alike. If only
 * some nodes could share their globals, none does afterwards. */
iso_status iso_outcome_compare(struct iso_boot *boot, iso_status heap, iso_status rest);

#endif
