/* What the user or the site has told UCX, which wins over Isoheap's defaults. UCX has no call that
 * tells a setting from its own default, so this looks where it looks. */
#ifndef ISO_UCX_SITE_H
#define ISO_UCX_SITE_H

#include <stdbool.h>

/* Whether the environment or a ucx.conf gives the variable a value. */
bool iso_ucx_site_sets(const char *variable);

#endif
