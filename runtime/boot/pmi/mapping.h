/* Reads PMI_process_mapping, such as "(vector,(0,2,3),2,[(3,1,1)]x2)". A block is (first node,
 * nodes, processes on each), a bare number is one process on that node, and brackets repeat. A
 * list that runs out starts again. */
#ifndef ISO_PMI_MAPPING_H
#define ISO_PMI_MAPPING_H

#include <stdbool.h>

/* Gives the node of each of `size` PEs. Returns false if the text is empty or not understood. */
bool iso_pmi_read_mapping(const char *text, int size, long *nodes);

#endif
