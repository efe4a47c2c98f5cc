/* The connection to a PMI-1 launcher, such as MPICH's hydra, Slurm's pmi2 or Flux, and what it says
 * of the job. An MPI library in this process uses the same connection, with no lock in common. So
 * beside one, the connection is used only inside a start and at exit. */
#include "runtime/boot/pmi/client.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/os.h"
#include "runtime/boot/pmi/mapping.h"
#include "runtime/boot/pmi/relay.h"
#include "runtime/boot/steps.h"

#define OUTPUT_TIME (100 * ISO_MS) /* for the launcher to pass on a last message */

static struct {
    pid_t process; /* that has connected */
    bool has_left;
    bool is_shared; /* with MPI */
} connection;

static bool is_present(void)
{
    return getenv("PMI_FD") && getenv("PMI_RANK") && getenv("PMI_SIZE");
}

static long rank_hint(void)
{
    return iso_pmi_number("PMI_RANK");
}

/* A PE locks the socket. The lock belongs to the process, so its children find it taken. */
static bool is_taken(void)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl((int)iso_pmi_number("PMI_FD"), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static void take(void)
{
    if (fcntl((int)iso_pmi_number("PMI_FD"), F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0)
        iso_debug("cannot lock PMI_FD, so a child would pass for this PE: %m");
}

static bool mpi_has_connected(void)
{
    int (*initialized)(int *flag);
    void *found = dlsym(RTLD_DEFAULT, "PMPI_Initialized");
    memcpy((void *)&initialized, (const void *)&found, sizeof initialized);
    int flag = 0;
    return initialized && initialized(&flag) == 0 && flag;
}

static iso_status connect_to_launcher(void)
{
    struct iso_pmi_reply reply;
    bool is_slurms = getenv("SLURM_STEP_ID") && !getenv("MPI_LOCALNRANKS");
    if (is_slurms && iso_boot_has_mpi() && !mpi_has_connected()) {
        if (iso_pmi_relay_start((int)iso_pmi_number("PMI_FD")) != ISO_OK)
            return ISO_FAILED;
        take(); /* the new socket */
    }
    if (iso_pmi_open() != ISO_OK)
        return ISO_FAILED;
    /* Slurm answers only one. */
    if (!mpi_has_connected() &&
        iso_pmi_ask(&reply, "response_to_init", "init pmi_version=1 pmi_subversion=1") != ISO_OK)
        return iso_fail("%s; it serves one program, so launch each of a script's by itself",
                        iso_failure());
    connection.process = getpid();
    return ISO_OK;
}

/* Costs each PE a look-up for every other, so it is only for a launcher that gives no mapping. */
static void exchange_nodes(struct iso_boot *boot, long *nodes)
{
    long own = (long)iso_boot_node_identity();
    iso_boot_publish(boot, "where", &own, sizeof own);
    iso_boot_fence(boot);
    for (int pe = 0; pe < boot->group.size; pe++)
        iso_boot_read(boot, pe, "where", &nodes[pe], sizeof *nodes);
}

static iso_status find_neighbours(struct iso_boot *boot)
{
    struct iso_pmi_reply reply;
    int size = boot->group.size;
    iso_status status = iso_pmi_get("PMI_process_mapping", &reply);
    if (status == ISO_FAILED)
        return ISO_FAILED;
    long *nodes = iso_boot_allocate((size_t)size, sizeof *nodes);
    if (size > 1 &&
        (status != ISO_OK || !iso_pmi_read_mapping(iso_pmi_field(&reply, "value"), size, nodes)))
        exchange_nodes(boot, nodes);
    for (int pe = 0; pe < size; pe++)
        if (nodes[pe] == nodes[boot->group.pe])
            iso_boot_add_neighbour(boot, pe);
    free(nodes);
    return ISO_OK;
}

static iso_status join(struct iso_boot *boot)
{
    boot->group.pe = (int)rank_hint();
    boot->group.size = (int)iso_pmi_number("PMI_SIZE");
    if (boot->group.pe < 0 || boot->group.pe >= boot->group.size)
        return iso_fail("PMI_RANK=%s is no rank in a job of PMI_SIZE=%s", getenv("PMI_RANK"),
                        getenv("PMI_SIZE"));
    if (!connection.process && connect_to_launcher() != ISO_OK)
        return ISO_FAILED;
    if (connection.process != getpid())
        return iso_fail("this process was forked from a PE, and cannot take its place");
    connection.is_shared = iso_boot_has_mpi();
    if (iso_pmi_open_store() != ISO_OK)
        return iso_fail("%s%s", iso_failure(),
                        connection.is_shared ? "; call shmem_init before MPI_Finalize" : "");
    return find_neighbours(boot);
}

static void keep(int pe, const char *key)
{
    if (connection.is_shared)
        iso_pmi_keep(pe, key);
}

static bool is_connected(void)
{
    return connection.process == getpid() && !connection.has_left;
}

static void leave(bool may_exec)
{
    (void)may_exec;
    if (!is_connected())
        return;
    connection.has_left = true;
    iso_pmi_finalize();
}

/* An MPI library, even one that was loaded later, has the launcher close it in the normal course.
 */
static bool is_lost(void)
{
    return is_connected() && iso_pmi_is_closed() && !connection.is_shared && !iso_boot_has_mpi();
}

static void abort_job(int status)
{
    char line[40];
    if (!is_connected())
        return;
    if (status == 0) /* hydra would kill this host's other PEs, and report success */
        iso_say("ended by _exit(0) without shmem_finalize; ending the job");
    iso_nap(OUTPUT_TIME);
    snprintf(line, sizeof line, "cmd=abort exitcode=%d\n", status ? status : EXIT_FAILURE);
    if (iso_pmi_send(line) && connection.is_shared)
        iso_nap(OUTPUT_TIME); /* for the relay */
}

const struct iso_launcher iso_pmi_launcher = {
    .is_present = is_present,
    .rank_hint = rank_hint,
    .is_taken = is_taken,
    .take = take,
    .join = join,
    .leave = leave,
    .publish = iso_pmi_publish,
    .look_up = iso_pmi_look_up,
    .keep = keep,
    .fence = iso_pmi_fence,
    .barrier = iso_pmi_fence,
    .is_lost = is_lost,
    .abort = abort_job,
};
