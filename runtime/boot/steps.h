/* What the steps of start-up share. Private to runtime/boot. */
#ifndef ISO_BOOT_STEPS_H
#define ISO_BOOT_STEPS_H

#include "runtime/boot/launcher.h"

#define ISO_STEP_KEY_SIZE 16

/* boot.c: a look-up of exactly that many bytes. */
void iso_boot_read(struct iso_boot *boot, int pe, const char *key, void *data, size_t bytes);
_Noreturn void iso_boot_refuse_version(int pe);

/* boot.c: zeros, or the job ends. */
void *iso_boot_allocate(size_t count, size_t size);

/* boot.c: for a launcher's join. Processes with the same identity can be one node. */
uint64_t iso_boot_node_identity(void);
void iso_boot_add_neighbour(struct iso_boot *boot, int pe);

/* boot.c: whether a launcher is present, but its rank is another process's. */
bool iso_boot_rank_is_taken(void);

/* steps.c: gives the groups their steps, once the PEs of the node are known. */
void iso_boot_begin_steps(struct iso_boot *boot);

/* node_steps.c: a fence comes between each of these and the next. The node's steps work after the
 * third. */
void iso_node_steps_offer(struct iso_boot *boot);
void iso_node_steps_attach(struct iso_boot *boot);
void iso_node_steps_confirm(struct iso_boot *boot);

void iso_node_steps_close(struct iso_boot *boot);

#endif
