/* The table and the CSV. Each line is flushed, so that a crash loses only the row that caused it.
 */
#include "bench.h"

#include <stdio.h>

void report_header(const struct options *options)
{
    if (options->csv) {
        puts("row,pes,bytes,count,median_ns,min_ns,max_ns,check");
    } else {
        char library[SHMEM_MAX_NAME_LEN];
        shmem_info_get_name(library);
        printf("%s, %d PE%s\n", library, shmem_n_pes(), shmem_n_pes() == 1 ? "" : "s");
        printf("%-20s %12s %10s %8s  %s\n", "row", "ns", "million/s", "GB/s", "operation");
    }
    fflush(stdout);
}

void report_row(const struct options *options, const struct row *row, struct measurement result)
{
    if (options->csv) {
        printf("%s,%d,%zu,%ld,%.3f,%.3f,%.3f,%s\n", row->name, shmem_n_pes(), row->bytes,
               result.count, result.median, result.least, result.most,
               result.correct ? "ok" : "wrong");
    } else {
        printf("%-20s %12.1f %10.3f ", row->name, result.median, 1000 / result.median);
        if (row->bytes)
            printf("%8.2f", (double)row->bytes / result.median);
        else
            printf("%8s", "");
        printf("  %s%s\n", row->operation, result.correct ? "" : ": WRONG RESULT");
    }
    fflush(stdout);
}

void report_list(void)
{
    for (size_t i = 0; row_at(i); i++) {
        const struct row *row = row_at(i);
        printf("%-20s %s%s\n", row->name, row->operation,
               row->flags & ON_REQUEST ? " (on request)" : "");
    }
}
