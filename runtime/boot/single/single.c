/* With no launcher, the job is this process. Under a launcher that the library cannot join, each
 * process would be a job alone, so those are recognised and refused. */
#include <stdlib.h>

#include "base/arith.h"
#include "runtime/boot/claim.h"
#include "runtime/boot/launcher.h"

static const struct launcher {
    const char *size; /* variables */
    const char *rank;
    const char *name;
} launchers[] = {
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "srun"},
    {"PMI_SIZE", "PMI_RANK", "a PMI launcher such as MPICH's mpiexec"},
    {"MPI_LOCALNRANKS", "PMI_ID", "MPICH's mpiexec"},
    {"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", "MVAPICH's launcher"},
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "an mpirun"},
    {"PALS_LOCAL_SIZE", "PALS_RANKID", "PALS"},
};

static long number_in(const char *variable, long otherwise)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : otherwise;
}

static long rank_hint(void)
{
    long rank = -1;
    for (size_t i = 0; i < ISO_COUNT(launchers) && rank < 0; i++)
        if (getenv(launchers[i].size))
            rank = number_in(launchers[i].rank, -1);
    return rank;
}

static iso_status refuse(const char *launcher, const char *variable)
{
    return iso_fail("%s started several processes (%s=%s) without PMIx, so each would run alone; "
                    "use oshrun -np N, Open MPI's mpirun, prterun, or srun --mpi=pmix",
                    launcher, variable, getenv(variable));
}

static iso_status refuse_foreign_launcher(void)
{
    for (size_t i = 0; i < ISO_COUNT(launchers); i++)
        if (number_in(launchers[i].size, 1) > 1)
            return refuse(launchers[i].name, launchers[i].size);
    /* With -pmi-port and one process on each host, MPICH does not say how many there are. */
    if (getenv("PMI_PORT") && getenv("PMI_ID"))
        return refuse("MPICH's mpiexec", "PMI_PORT");
    /* A batch script also has SLURM_NTASKS, but is task 0 of no numbered step. */
    long step = number_in("SLURM_STEP_ID", -1);
    if (!getenv("SLURM_STEP_NUM_TASKS") && number_in("SLURM_NTASKS", 1) > 1 &&
        (number_in("SLURM_PROCID", 0) > 0 || (step >= 0 && step <= INT32_MAX)))
        return refuse("srun", "SLURM_NTASKS");
    return ISO_OK;
}

static iso_status join(struct iso_boot *boot)
{
    if (!iso_claim_is_taken() && refuse_foreign_launcher() != ISO_OK)
        return ISO_FAILED;
    boot->group.size = boot->group.local_size = 1;
    boot->local_pes = calloc(1, sizeof *boot->local_pes);
    return boot->local_pes ? ISO_OK : iso_fail("malloc has no memory for a list of one PE");
}

const struct iso_launcher iso_single_launcher = {.rank_hint = rank_hint, .join = join};
