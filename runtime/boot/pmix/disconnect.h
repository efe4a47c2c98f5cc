/* Leaves the launcher so that another process can still connect to it.
 *
 * A workaround: a PMIx server answers a finalize before it notes it. If it sees the socket close in
 * between, it takes the process for dead: later fences end early, and later connections hang. The
 * client closes the socket once its progress thread has ended, so that thread is made slow to end.
 * It can go once servers note a finalize first. */
#ifndef ISO_PMIX_DISCONNECT_H
#define ISO_PMIX_DISCONNECT_H

#include <pmix.h>

/* PMIx_Finalize. It takes longer if other processes may yet connect to the server. */
pmix_status_t iso_pmix_disconnect(const pmix_proc_t *self, bool others_may_follow);

#endif
