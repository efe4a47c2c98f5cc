/* Recognises a program that can make a call for which shared variables differ from private ones:
 * one that clears pages, maps something over them, or makes a child without the fork handlers, or
 * registers a handler that would run between this library's and the fork.
 * Likewise one whose children could notice that they copy the symmetric memory late. */
#ifndef ISO_IMPORTS_H
#define ISO_IMPORTS_H

#include "base/status.h"

/* Fails, naming the call, if the executable can make one. So it does for the libraries that the
 * executable names, as those may be handed its variables. */
iso_status iso_imports_allow_sharing(void);

/* The same for a call that changes mappings, or needs the process to have a single thread. */
iso_status iso_imports_allow_deferred_copy(void);

#endif
