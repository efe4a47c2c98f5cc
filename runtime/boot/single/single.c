/* With no launcher, the job is this process. Under a launcher that the library cannot join, each
 * process would be a job alone, so those are recognised and refused. */
#include <stdlib.h>

#include "base/arith.h"
#include "runtime/boot/steps.h"

#define SRUN_REMEDY "use oshrun, srun --mpi=pmix or srun --mpi=pmi2"
#define HYDRA_REMEDY "leave out -pmi-port"

static const struct launcher {
    const char *size; /* variables */
    const char *rank;
    const char *name;
    const char *remedy; /* or NULL for the usual one */
} launchers[] = {
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "srun", SRUN_REMEDY},
    {"PMI_SIZE", "PMI_RANK", "a launcher that sets no PMI_FD"},
    {"MPI_LOCALNRANKS", "PMI_ID", "MPICH's mpiexec", HYDRA_REMEDY},
    {"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", "MVAPICH's launcher"},
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "an mpirun"},
    {"PALS_LOCAL_SIZE", "PALS_RANKID", "PALS", "use mpiexec --pmi=pmix"},
    {"FLUX_JOB_SIZE", "FLUX_TASK_RANK", "Flux", "use flux run -o pmi=simple"},
    {"JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_RANK", "jsrun"},
    {"WORLD_SIZE", "RANK", "torchrun or its like", "start the library with shmemx_init_with"},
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

static iso_status refuse(const char *launcher, const char *variable, const char *remedy)
{
    return iso_fail("%s started several processes (%s=%s) with no way to join them, so each would "
                    "run alone; %s, or unset %s to run one PE",
                    launcher, variable, getenv(variable), remedy ? remedy : "use oshrun -np N",
                    variable);
}

static iso_status refuse_foreign_launcher(void)
{
    for (size_t i = 0; i < ISO_COUNT(launchers); i++)
        if (number_in(launchers[i].size, 1) > 1 && getenv(launchers[i].rank))
            return refuse(launchers[i].name, launchers[i].size, launchers[i].remedy);
    if (number_in("PALS_RANKID", 0) > 0) /* with one process on each host */
        return refuse("PALS", "PALS_RANKID", "use mpiexec --pmi=pmix");
    /* With -pmi-port and one process on each host, MPICH does not say how many there are. */
    if (getenv("PMI_PORT") && getenv("PMI_ID"))
        return refuse("MPICH's mpiexec", "PMI_PORT", HYDRA_REMEDY);
    /* A batch script also has SLURM_NTASKS, but is task 0 of no numbered step. */
    long step = number_in("SLURM_STEP_ID", -1);
    if (!getenv("SLURM_STEP_NUM_TASKS") && number_in("SLURM_NTASKS", 1) > 1 &&
        (number_in("SLURM_PROCID", 0) > 0 || (step >= 0 && step <= INT32_MAX)))
        return refuse("srun", "SLURM_NTASKS", SRUN_REMEDY);
    return ISO_OK;
}

static iso_status join(struct iso_boot *boot)
{
    if (!iso_boot_rank_is_taken() && refuse_foreign_launcher() != ISO_OK)
        return ISO_FAILED;
    boot->group.size = 1;
    iso_boot_add_neighbour(boot, 0);
    return ISO_OK;
}

const struct iso_launcher iso_single_launcher = {
    .supervises = true, /* there is nobody to lose */
    .rank_hint = rank_hint,
    .join = join,
};
