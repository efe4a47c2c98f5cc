/* Steps among the PEs of one node go through a small segment of shared memory. On a node where some
 * PE cannot attach it, each is a PMIx fence of that node alone. Private to runtime/boot. */
#ifndef ISO_NODE_STEPS_H
#define ISO_NODE_STEPS_H

/* A fence comes between each of these and the next. The steps work after the third. */
void iso_node_steps_offer(void);
void iso_node_steps_attach(void);
void iso_node_steps_confirm(void);

void iso_node_steps_close(void);

#endif
