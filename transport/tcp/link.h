/* The link over plain sockets: TCP between hosts, and Unix sockets within one. Both ends of a
 * connection prove that they belong to the job before any message is passed on. */
#ifndef ISO_TCP_LINK_H
#define ISO_TCP_LINK_H

#include "transport/link.h"

extern const struct iso_link_driver iso_tcp_driver ISO_HIDDEN;

#endif
