/* Fills and empties the table that inlined calls read. */
#ifndef ISO_FAST_TABLE_H
#define ISO_FAST_TABLE_H

#include <stdbool.h>

/* Leaves it empty if a tool has defined one of the routines. */
void iso_fast_table_fill(void);

/* The heap's region has grown. */
void iso_fast_table_grow(void);

void iso_fast_table_empty(void);

/* While it is suspended, puts, gets and atomics go to the library. Takes no lock. */
void iso_fast_table_suspend(bool suspended);

/* linked_tools.c.in: whether a tool has taken a routine's place in a static link. */
bool iso_tool_is_linked(void);

#endif
