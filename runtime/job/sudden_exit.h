/* Lets a PE that has finalized go by _exit, quick_exit, daemon or exec, which run no destructor;
 * and an exit handler too, after a global exit.
 *
 * A workaround: the connection to the launcher has to outlast shmem_finalize, as another init may
 * follow; but a launcher ends the job if a process goes without closing it. So the library exports
 * functions of those names, which close it first. It can go, with its lines in isoheap.map, once
 * every launcher lets a process disconnect and connect again. */
#ifndef ISO_SUDDEN_EXIT_H
#define ISO_SUDDEN_EXIT_H

#include "runtime/boot/boot.h"

/* After a finalize: a sudden exit stops this boot. */
void iso_sudden_exit_allow(struct iso_boot *boot);

/* Takes the boot back. Returns false if it has been stopped, for an exec that then failed. */
bool iso_sudden_exit_forbid(void);

#endif
