/* The connection to PMIx, and what it says of the job. */
#include "runtime/boot/pmix/client.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/annotate.h"
#include "base/log.h"
#include "base/os.h"
#include "runtime/boot/claim.h"
#include "runtime/boot/pmix/absence.h"
#include "runtime/boot/pmix/disconnect.h"
#include "runtime/boot/pmix/open_mpi.h"

static pmix_proc_t self;
static pid_t connected; /* this process, unless it is a forked child; 0 if not connected */

pmix_proc_t iso_pmix_proc(pmix_rank_t rank)
{
    pmix_proc_t proc = self;
    proc.rank = rank;
    return proc;
}

pmix_status_t iso_pmix_get(pmix_rank_t rank, const char *key, pmix_data_type_t type,
                           pmix_value_t **value)
{
    pmix_proc_t proc = iso_pmix_proc(rank);
    iso_annotate_excuse_leaks(true);
    pmix_status_t status = PMIx_Get(&proc, key, NULL, 0, value);
    iso_annotate_excuse_leaks(false);
    if (status == PMIX_SUCCESS && (*value)->type != type) {
        PMIX_VALUE_RELEASE(*value);
        return PMIX_ERR_TYPE_MISMATCH;
    }
    return status;
}

static iso_status read_local_pes(struct iso_boot *boot, const char *list)
{
    struct iso_group *group = &boot->group;
    boot->local_pes = calloc(strlen(list) / 2 + 1, sizeof *boot->local_pes);
    if (!boot->local_pes)
        return iso_fail("malloc has no memory for the list of this node's PEs");
    for (char *end; *list; list = end + (*end == ',')) {
        long pe = strtol(list, &end, 10);
        if (end == list || pe < 0 || pe >= group->size)
            return iso_fail("PMIx gave a list of this node's PEs with \"%.20s\" in it", list);
        boot->local_pes[group->local_size++] = (int)pe;
    }
    return ISO_OK;
}

/* Without this, PEs whose launcher was killed would wait for each other for ever. */
static void on_launcher_lost(size_t handler, pmix_status_t status, const pmix_proc_t *source,
                             pmix_info_t info[], size_t info_count, pmix_info_t results[],
                             size_t result_count, pmix_event_notification_cbfunc_fn_t done,
                             void *done_data)
{
    (void)handler, (void)status, (void)source, (void)info, (void)info_count, (void)results,
        (void)result_count;
    if (connected)
        iso_fatal_network("lost the launcher, which has died or been killed; ending this PE");
    if (done)
        done(PMIX_SUCCESS, NULL, 0, NULL, NULL, done_data);
}

#if PMIX_VERSION_MAJOR >= 4
static pmix_status_t register_for_loss(void)
{
    pmix_status_t lost = PMIX_ERR_LOST_CONNECTION;
    pmix_status_t status =
        PMIx_Register_event_handler(&lost, 1, NULL, 0, on_launcher_lost, NULL, NULL);
    return status < 0 ? status : PMIX_SUCCESS; /* a handler's number is no error */
}
#else
static void on_registered(pmix_status_t status, size_t handler, void *unused)
{
    (void)handler, (void)unused;
    if (status != PMIX_SUCCESS)
        iso_say("warning: PMIx will not report a lost launcher: %s", PMIx_Error_string(status));
}

/* PMIx 3 gives the outcome only to a callback. */
static pmix_status_t register_for_loss(void)
{
    pmix_status_t lost = PMIX_ERR_LOST_CONNECTION_TO_SERVER;
    PMIx_Register_event_handler(&lost, 1, NULL, 0, on_launcher_lost, on_registered, NULL);
    return PMIX_SUCCESS;
}
#endif

static pmix_status_t connect_to_launcher(void)
{
    iso_absence_rule_out();
    iso_claim_rank();
    sigset_t signals = iso_signals_block(); /* PMIx starts a thread */
    iso_annotate_excuse_leaks(true);
    pmix_status_t status = PMIx_Init(&self, NULL, 0);
    if (status == PMIX_SUCCESS) {
        connected = getpid();
        iso_pmix_hide_from_open_mpi();
        status = register_for_loss();
    }
    iso_annotate_excuse_leaks(false);
    iso_signals_restore(&signals);
    return status;
}

static iso_status join(struct iso_boot *boot)
{
    if (connected && connected != getpid())
        return iso_fail("this process was forked from a PE, and cannot take its place; have the "
                        "child exec a program, which is then a job of one PE");
    pmix_status_t status = connected ? PMIX_SUCCESS : connect_to_launcher();
    if (status != PMIX_SUCCESS)
        return iso_fail("cannot reach the launcher's PMIx server (%s); start the program with "
                        "oshrun, or unset PMIX_NAMESPACE to run one PE",
                        PMIx_Error_string(status));
    boot->group.pe = (int)self.rank;

    pmix_value_t *value;
    status = iso_pmix_get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32, &value);
    if (status != PMIX_SUCCESS)
        return iso_fail("PMIx does not give the job's size: %s", PMIx_Error_string(status));
    boot->group.size = (int)value->data.uint32;
    PMIX_VALUE_RELEASE(value);

    status = iso_pmix_get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS, PMIX_STRING, &value);
    if (status != PMIX_SUCCESS)
        return iso_fail("PMIx does not list this node's PEs: %s", PMIx_Error_string(status));
    iso_status outcome = read_local_pes(boot, value->data.string);
    PMIX_VALUE_RELEASE(value);
    if (outcome == ISO_OK && boot->group.size > 1)
        iso_pmix_open_store(boot->group.pe);
    return outcome;
}

static void leave(bool may_exec)
{
    bool ours = connected == getpid();
    connected = 0;
    /* The launcher's own child leads a group. Any other may be one of a script's programs. */
    pmix_status_t status =
        ours ? iso_pmix_disconnect(&self, may_exec || getpgrp() != getpid()) : PMIX_SUCCESS;
    if (status != PMIX_SUCCESS)
        iso_say("warning: PMIx_Finalize: %s", PMIx_Error_string(status));
}

const char *iso_boot_pmix_version(void)
{
    return PMIx_Get_version();
}

static bool is_slurms(void)
{
    const char *job = getenv("PMIX_NAMESPACE");
    return job && strncmp(job, "slurm.", strlen("slurm.")) == 0;
}

/* MPICH's hydra starts its daemons with srun, and its processes inherit their variables. */
static bool is_present(void)
{
    return getenv("PMIX_NAMESPACE") && !(is_slurms() && getenv("MPI_LOCALNRANKS"));
}

/* Slurm fails a fence after 300 seconds, and by default lets the other tasks run on. */
static void await_all_exits(const struct iso_boot *boot)
{
    if (!is_slurms())
        iso_pmix_barrier(boot);
}

static long rank_hint(void)
{
    const char *rank = getenv("PMIX_RANK");
    return rank ? strtol(rank, NULL, 10) : 0;
}

const struct iso_launcher iso_pmix_launcher = {
    .threads = 1, /* even if MPI started it */
    .supervises = true,
    .is_present = is_present,
    .rank_hint = rank_hint,
    .is_taken = iso_claim_is_taken,
    .join = join,
    .leave = leave,
    .publish = iso_pmix_publish,
    .look_up = iso_pmix_look_up,
    .fence = iso_pmix_fence,
    .barrier = iso_pmix_barrier,
    .fence_node = iso_pmix_fence_node,
    .await_all_exits = await_all_exits,
};
