/* What the files that call PMIx share. A process has one connection, so their state is static. */
#ifndef ISO_PMIX_CLIENT_H
#define ISO_PMIX_CLIENT_H

#include <pmix.h>

#include "runtime/boot/launcher.h"

/* client.c */
pmix_proc_t iso_pmix_proc(pmix_rank_t rank);

/* client.c: fails unless the value has that type. */
pmix_status_t iso_pmix_get(pmix_rank_t rank, const char *key, pmix_data_type_t type,
                           pmix_value_t **value);

/* store.c: begins each start of several PEs. It is collective, except in the first. */
void iso_pmix_open_store(int pe);

/* store.c: the launcher's operations. */
void iso_pmix_publish(const struct iso_boot *boot, enum iso_scope scope, const char *key,
                      const void *data, size_t bytes);
void *iso_pmix_look_up(int pe, const char *key, size_t *bytes);
void iso_pmix_fence(const struct iso_boot *boot);
void iso_pmix_fence_node(const struct iso_boot *boot);
void iso_pmix_barrier(const struct iso_boot *boot);

#endif
