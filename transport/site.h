/* A workaround: what the user or the site has told UCX wins over Isoheap's defaults, and UCX has no
 * call that tells a setting from its own default. So this looks where it looks. It can go when UCX
 * has such a call. */
#ifndef ISO_SITE_H
#define ISO_SITE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

/* The value that the environment or a ucx.conf gives the variable, or NULL. The link over sockets
 * heeds those that say where a job may listen. */
const char *iso_site_value(const char *variable);

/* For a library that reads a setting from the environment alone. */
struct iso_site_default {
    const char *variable;
    const char *value;
    bool applies;
};

/* Sets those that apply and that the site has not set, until they are withdrawn. */
iso_status iso_site_set_defaults(struct iso_site_default *defaults, size_t count);
void iso_site_withdraw_defaults(const struct iso_site_default *defaults, size_t count);

#endif
