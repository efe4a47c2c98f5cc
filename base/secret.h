/* Memory for keys. It is left out of core files, and a forked child finds zeros in it. */
#ifndef ISO_SECRET_H
#define ISO_SECRET_H

#include <stddef.h>

/* Zeros, in pages of their own. NULL if there is no memory. */
void *iso_secret_allocate(size_t bytes);

/* Erases it first. Takes NULL too. */
void iso_secret_free(void *secret, size_t bytes);

#endif
