/* What the library knows of the Fortran runtime, whose units are not C streams. It does not depend
 * on that runtime: it uses what the program has brought, and does nothing in a program that has
 * none. */
#ifndef ISO_FORTRAN_H
#define ISO_FORTRAN_H

#include <stdbool.h>

/* Whether the program was linked with libisoheap_fortran.a, as oshfort does. */
bool iso_is_fortran_program(void);

/* Gives up after a time on a unit that is in the middle of a statement. For a process that is
 * ending: only the first call does the work. */
void iso_flush_fortran_units(void);

#endif
