/* A workaround: what the user or the site has told UCX wins over Isoheap's defaults, and UCX has no
 * call that tells a setting from its own default. So this looks where it looks. It can go when UCX
 * has such a call. */
#ifndef ISO_UCX_SITE_H
#define ISO_UCX_SITE_H

#include <stdbool.h>

/* Whether the environment or a ucx.conf gives the variable a value. */
bool iso_ucx_site_sets(const char *variable);

#endif
