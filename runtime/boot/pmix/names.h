/* Keeps published data in the launcher's name service, which is one table for the whole job.
 *
 * A workaround: PMIx can neither change nor delete a key that was put, and each fence carries all
 * of them again; PMIx 3 and 4 also refuse the puts of a script's later programs. So those programs,
 * and a process that keeps starting, turn to the name service. It is central, and so slower in a
 * large job, but can forget. It can go once every PMIx in use can delete a key. */
#ifndef ISO_PMIX_NAMES_H
#define ISO_PMIX_NAMES_H

#include <pmix.h>

/* Begins a start, counted from 1, and says whether it uses the name service. All PEs get the same
 * answer. `probe` is a key that no other PE or start has. */
bool iso_names_begin(unsigned start, const char *probe);

/* The name under which a key is published. */
void iso_names_key(const char *key, pmix_key_t full);

pmix_status_t iso_names_publish(const char *key, const void *data, size_t bytes);

/* The value is to be released with PMIX_VALUE_RELEASE. */
pmix_status_t iso_names_look_up(const char *key, pmix_value_t **value);

/* After a fence, when no PE still reads them: withdraws the keys of the previous start. */
pmix_status_t iso_names_withdraw_outdated(void);

#endif
