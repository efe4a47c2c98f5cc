/* Runs the chosen rows. Exits with 1 after a wrong result, and with 2 after a bad argument. */
#include "bench.h"

static bool run_rows(const struct options *options)
{
    const bool reports = shmem_my_pe() == 0;
    bool correct = true;

    if (reports)
        report_header(options);
    for (size_t i = 0; row_at(i); i++) {
        const struct row *row = row_at(i);
        if (!options_select(options, row))
            continue;
        const struct measurement result = measure(row, options->row_seconds);
        if (reports)
            report_row(options, row, result);
        correct &= result.correct;
    }
    return correct;
}

int main(int argc, char **argv)
{
    struct options options;
    int status = 0;

    shmem_init();
    switch (options_parse(argc, argv, &options)) {
    case REQUEST_RUN:
        status = run_rows(&options) ? 0 : 1;
        break;
    case REQUEST_LIST:
        if (shmem_my_pe() == 0)
            report_list();
        break;
    case REQUEST_HELP:
        if (shmem_my_pe() == 0)
            options_print_help();
        break;
    case REQUEST_INVALID:
        status = 2;
        break;
    }
    shmem_finalize();
    return status;
}
