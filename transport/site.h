/* A workaround: what the user or the site has told UCX wins over Isoheap's defaults, and UCX has no
 * call that tells a setting from its own default. So this looks where it looks. It can go when UCX
 * has such a call. */
#ifndef ISO_SITE_H
#define ISO_SITE_H

/* The value that the environment or a ucx.conf gives the variable, or NULL. The link over sockets
 * heeds those that say where a job may listen. */
const char *iso_site_value(const char *variable);

#endif
