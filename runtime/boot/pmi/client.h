/* What the files of the PMI-1 launcher share. */
#ifndef ISO_PMI_CLIENT_H
#define ISO_PMI_CLIENT_H

#include "runtime/boot/launcher.h"
#include "runtime/boot/pmi/wire.h"

/* store.c: begins each start. */
iso_status iso_pmi_open_store(void);

/* store.c: a key of the launcher's own. ISO_TAKEN means that it has none. */
iso_status iso_pmi_get(const char *key, struct iso_pmi_reply *reply);

/* store.c: the launcher's operations. */
void iso_pmi_publish(const struct iso_boot *boot, enum iso_scope scope, const char *key,
                     const void *data, size_t bytes);
void *iso_pmi_look_up(int pe, const char *key, size_t *bytes);
void iso_pmi_keep(int pe, const char *key);
void iso_pmi_fence(const struct iso_boot *boot);

/* store.c: tells the launcher that this process has finished, unless a request is under way. */
void iso_pmi_finalize(void);

#endif
