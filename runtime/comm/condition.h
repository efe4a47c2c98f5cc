/* Waiting for, and testing, conditions on a PE's own variables. */
#ifndef ISO_CONDITION_H
#define ISO_CONDITION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct iso_condition {
    const void *variables;
    size_t count;
    const int *excluded; /* NULL, or nonzero for each variable to leave out */
    const void *values;
    bool one_value; /* for all variables, rather than one each */
    bool is_signed;
    unsigned width;
    int comparison;    /* a valid SHMEM_CMP_ constant */
    bool is_unstated;  /* the program only reads the variable, and the comparison never holds */
    uint64_t deadline; /* for a wait for one variable; 0 if there is none */
};

/* With `block` each waits as the standard's wait routine does; without, it is the test routine. */

/* For a single variable. *seen is the value that was compared. */
bool iso_condition_one(const struct iso_condition *condition, bool block, uint64_t *seen);
bool iso_condition_all(const struct iso_condition *condition, bool block);
size_t iso_condition_any(const struct iso_condition *condition, bool block);
size_t iso_condition_some(const struct iso_condition *condition, bool block, size_t *indices);

#endif
