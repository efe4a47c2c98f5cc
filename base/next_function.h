/* Finds the function that one of this library's exports stands in front of. */
#ifndef ISO_NEXT_FUNCTION_H
#define ISO_NEXT_FUNCTION_H

/* The C library's, or that of a tool in between. NULL if there is none. */
void *iso_next_function(const char *name);

#endif
