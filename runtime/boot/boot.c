/* All calls to PMIx. */
#include "runtime/boot/boot.h"

#include <pmix.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/annotate.h"
#include "base/log.h"
#include "base/os.h"
#include "runtime/boot/open_mpi.h"

#define LOOK_UP_TRIES 200

struct iso_boot iso_boot;

static pmix_proc_t self;
static pid_t connected; /* this process, unless it is a forked child; 0 if not connected */
static unsigned life;   /* PMIx caches a key for good, so each start has its own */

static pmix_status_t get(pmix_rank_t rank, const char *key, pmix_data_type_t type,
                         pmix_value_t **value)
{
    pmix_proc_t proc = self;
    proc.rank = rank;
    iso_annotate_excuse_leaks(true);
    pmix_status_t status = PMIx_Get(&proc, key, NULL, 0, value);
    iso_annotate_excuse_leaks(false);
    if (status == PMIX_SUCCESS && (*value)->type != type) {
        PMIX_VALUE_RELEASE(*value);
        return PMIX_ERR_TYPE_MISMATCH;
    }
    return status;
}

static int compare_ranks(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static iso_status read_local_pes(const char *list)
{
    struct iso_group *group = &iso_boot.group;
    iso_boot.local_pes = calloc(strlen(list) / 2 + 1, sizeof *iso_boot.local_pes);
    if (!iso_boot.local_pes)
        return iso_fail("malloc has no memory for the list of this node's PEs");
    for (char *end; *list; list = end + (*end == ',')) {
        long pe = strtol(list, &end, 10);
        if (end == list || pe < 0 || pe >= group->size)
            return iso_fail("PMIx gave a list of this node's PEs with \"%.20s\" in it", list);
        iso_boot.local_pes[group->local_size++] = (int)pe;
    }
    qsort(iso_boot.local_pes, (size_t)group->local_size, sizeof(int), compare_ranks);
    const int *own = bsearch(&group->pe, iso_boot.local_pes, (size_t)group->local_size, sizeof(int),
                             compare_ranks);
    if (!own)
        return iso_fail("PMIx left this PE out of the list of its node's PEs");
    group->local_rank = (int)(own - iso_boot.local_pes);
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

static pmix_status_t connect_to_launcher(void)
{
    sigset_t signals = iso_signals_block(); /* PMIx starts a thread */
    iso_annotate_excuse_leaks(true);
    pmix_status_t status = PMIx_Init(&self, NULL, 0);
    if (status == PMIX_SUCCESS) {
        connected = getpid();
        iso_boot_hide_from_open_mpi();
        pmix_status_t lost = PMIX_ERR_LOST_CONNECTION;
        status = PMIx_Register_event_handler(&lost, 1, NULL, 0, on_launcher_lost, NULL, NULL);
    }
    iso_annotate_excuse_leaks(false);
    iso_signals_restore(&signals);
    return status < 0 ? status : PMIX_SUCCESS; /* a handler's number is no error */
}

static iso_status join_job(void)
{
    pmix_status_t status = connected ? PMIX_SUCCESS : connect_to_launcher();
    if (status != PMIX_SUCCESS)
        return iso_fail("cannot reach the launcher's PMIx server (%s); start the program with "
                        "oshrun, or unset PMIX_NAMESPACE to run one PE",
                        PMIx_Error_string(status));
    iso_boot.group.pe = (int)self.rank;

    pmix_value_t *value;
    status = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32, &value);
    if (status != PMIX_SUCCESS)
        return iso_fail("PMIx does not give the job's size: %s", PMIx_Error_string(status));
    iso_boot.group.size = (int)value->data.uint32;
    PMIX_VALUE_RELEASE(value);

    status = get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS, PMIX_STRING, &value);
    if (status != PMIX_SUCCESS)
        return iso_fail("PMIx does not list this node's PEs: %s", PMIx_Error_string(status));
    iso_status outcome = read_local_pes(value->data.string);
    PMIX_VALUE_RELEASE(value);
    return outcome;
}

iso_status iso_boot_start(void)
{
    life++;
    free(iso_boot.local_pes);
    iso_boot = (struct iso_boot){.group = {.size = 1,
                                           .vote = iso_boot_vote,
                                           .broadcast = iso_boot_broadcast,
                                           .node_broadcast = iso_boot_node_broadcast}};
    if (getenv("PMIX_NAMESPACE"))
        return join_job();
    return iso_boot_refuse_foreign_launcher() == ISO_OK ? read_local_pes("0") : ISO_FAILED;
}

void iso_boot_stop(void)
{
    bool ours = connected == getpid();
    connected = 0;
    iso_annotate_excuse_leaks(true);
    pmix_status_t status = ours ? PMIx_Finalize(NULL, 0) : PMIX_SUCCESS;
    iso_annotate_excuse_leaks(false);
    if (status != PMIX_SUCCESS)
        iso_say("warning: PMIx_Finalize: %s", PMIx_Error_string(status));
    free(iso_boot.local_pes);
    iso_boot.local_pes = NULL;
}

const char *iso_boot_version(void)
{
    return PMIx_Get_version();
}

static void check(const char *call, pmix_status_t status)
{
    if (status != PMIX_SUCCESS)
        iso_fatal_network("%s failed (%s); another PE or the launcher has probably died", call,
                          PMIx_Error_string(status));
}

void iso_boot_fence(void)
{
    if (iso_boot.group.size == 1)
        return;
    pmix_info_t collect;
    bool yes = true;
    PMIX_INFO_CONSTRUCT(&collect);
    check("PMIx_Info_load", PMIx_Info_load(&collect, PMIX_COLLECT_DATA, &yes, PMIX_BOOL));
    iso_annotate_excuse_leaks(true);
    check("PMIx_Commit", PMIx_Commit());
    check("PMIx_Fence", PMIx_Fence(NULL, 0, &collect, 1));
    iso_annotate_excuse_leaks(false);
    PMIX_INFO_DESTRUCT(&collect);
}

static void full_key(const char *key, pmix_key_t full)
{
    snprintf(full, sizeof(pmix_key_t), "isoheap.%u.%s", life, key);
}

void iso_boot_publish(const char *key, const void *data, size_t bytes)
{
    if (iso_boot.group.size == 1)
        return;
    pmix_key_t full;
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)data, bytes}};
    full_key(key, full);
    check("PMIx_Put", PMIx_Put(PMIX_GLOBAL, full, &value));
}

void *iso_boot_look_up(int pe, const char *key, size_t *bytes)
{
    pmix_key_t full;
    pmix_value_t *value;
    pmix_status_t status;
    full_key(key, full);
    /* The progress thread can hear from a PE before this process has left the same fence. */
    for (int tries = 1;
         (status = get((pmix_rank_t)pe, full, PMIX_BYTE_OBJECT, &value)) == PMIX_ERR_NOT_FOUND &&
         tries < LOOK_UP_TRIES;
         tries++)
        iso_nap(10 * ISO_MS);
    check("PMIx_Get", status);
    void *copy = malloc(value->data.bo.size);
    if (!copy)
        iso_fatal("malloc has no memory for %zu bytes from PE %d", value->data.bo.size, pe);
    memcpy(copy, value->data.bo.bytes, value->data.bo.size);
    *bytes = value->data.bo.size;
    PMIX_VALUE_RELEASE(value);
    return copy;
}
