/* What the files that call PMIx share. Private to runtime/boot. */
#ifndef ISO_CLIENT_H
#define ISO_CLIENT_H

#include <pmix.h>

#include "base/status.h"

/* boot.c */
pmix_proc_t iso_client_proc(pmix_rank_t rank);

/* boot.c: fails unless the value has that type. */
pmix_status_t iso_client_get(pmix_rank_t rank, const char *key, pmix_data_type_t type,
                             pmix_value_t **value);

/* boot.c: ends the job unless the call succeeded. */
void iso_client_check(const char *call, pmix_status_t status);

/* disconnect.c: PMIx_Finalize. It takes longer if other processes may yet connect to the server. */
pmix_status_t iso_client_disconnect(const pmix_proc_t *self, bool others_may_follow);

/* store.c: begins each start. It is collective, except in the first. */
void iso_store_open(void);

/* store.c: for the steps. A read is a look-up of exactly that many bytes. */
struct iso_key {
    char chars[64];
};
struct iso_key iso_numbered_key(const char *stem, unsigned number);
void iso_store_read(int pe, const char *key, void *data, size_t bytes);
void iso_store_fence_node(void);
_Noreturn void iso_boot_refuse_version(int pe);

/* steps.c: gives the groups their steps, once the PEs of the node are known. */
void iso_steps_open(void);

/* store.c: the launcher's name service, which is one table for the whole job. The first gives the
 * name under which the second publishes a key. */
void iso_names_key(const char *key, pmix_key_t full);
pmix_status_t iso_names_publish(const char *key, const void *data, size_t bytes);

/* absence.c: this process's first fence, which ends the job if a PE will never come. */
pmix_status_t iso_absence_fence(const pmix_info_t *info, size_t count);

/* absence.c: ends the job if a PE has exited before it started. */
void iso_absence_check(void);

/* absence.c: this process has connected, or tried to. */
void iso_absence_rule_out(void);

#endif
