#include "runtime/boot/pmix/absence.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "base/log.h"
#include "base/os.h"
#include "base/settings.h"
#include "runtime/boot/launcher.h"
#include "runtime/boot/pmix/disconnect.h"
#include "runtime/boot/pmix/names.h"

#define KEY "absent"
#define WARNING_TIME (20 * ISO_SECOND)

static bool has_connected;

void iso_absence_rule_out(void)
{
    has_connected = true;
}

/* Only the process that the launcher started, and so made the leader of a group, speaks for the
 * rank: a script may go on to another program. A program with MPI need not use this library. */
static void leave_word(int status, void *unused)
{
    (void)unused;
    if (has_connected || (status & 0xff) != 0 || !iso_boot_is_launched() || getpgrp() != getpid() ||
        iso_boot_has_mpi())
        return;
    pmix_proc_t self;
    sigset_t signals = iso_signals_block();
    iso_annotate_excuse_leaks(true);
    if (PMIx_Init(&self, NULL, 0) == PMIX_SUCCESS) {
        /* These may fail, as when another PE was first. The program has succeeded regardless. */
        iso_names_publish(KEY, &self.rank, sizeof self.rank);
        iso_pmix_disconnect(&self, true);
    }
    iso_annotate_excuse_leaks(false);
    iso_signals_restore(&signals);
}

__attribute__((constructor(101))) static void prepare_to_leave_word(void)
{
    if (iso_boot_is_launched() && iso_pmix_launcher.is_present() && on_exit(leave_word, NULL) != 0)
        iso_say("warning: malloc has no memory for an exit handler");
}

static struct {
    pmix_rank_t absent; /* or PMIX_RANK_UNDEF */
    uint32_t done;
} inquiry;

static void end_inquiry(pmix_status_t status, pmix_pdata_t found[], size_t count, void *unused)
{
    (void)unused;
    if (status == PMIX_SUCCESS && count == 1 && found->value.type == PMIX_BYTE_OBJECT &&
        found->value.data.bo.size == sizeof inquiry.absent)
        memcpy(&inquiry.absent, found->value.data.bo.bytes, sizeof inquiry.absent);
    __atomic_store_n(&inquiry.done, 1, __ATOMIC_RELEASE);
    iso_futex_wake(&inquiry.done);
}

/* The answer comes from the launcher's first host, so this also notices if that is cut off. */
void iso_absence_check(void)
{
    static pmix_key_t key;
    static char *keys[] = {key, NULL};
    iso_names_key(KEY, key);
    inquiry.absent = PMIX_RANK_UNDEF;
    inquiry.done = 0;
    if (PMIx_Lookup_nb(keys, NULL, 0, end_inquiry, NULL) != PMIX_SUCCESS)
        return; /* not every launcher has a name service */
    uint64_t timeout = iso_settings[ISO_SET_PEER_TIMEOUT].number;
    for (uint64_t began = iso_now(); !__atomic_load_n(&inquiry.done, __ATOMIC_ACQUIRE);) {
        if (timeout > 0 && iso_now() - began > timeout * ISO_SECOND)
            iso_fatal_network("lost the launcher: no answer within ISOHEAP_PEER_TIMEOUT=%u seconds",
                              (unsigned)timeout);
        iso_futex_wait(&inquiry.done, 0, 100 * ISO_MS);
    }
    if (inquiry.absent != PMIX_RANK_UNDEF)
        iso_fatal_network("PE %u exited with status 0 before it called shmem_init, so the job "
                          "cannot start; call shmem_init on every PE, or exit with a failure",
                          inquiry.absent);
}

static struct {
    pmix_status_t status;
    uint32_t done;
} fence;

static void end_fence(pmix_status_t status, void *unused)
{
    (void)unused;
    fence.status = status;
    __atomic_store_n(&fence.done, 1, __ATOMIC_RELEASE);
    iso_futex_wake(&fence.done);
}

pmix_status_t iso_absence_fence(const pmix_info_t *info, const struct iso_group *group)
{
    fence.done = 0;
    pmix_status_t status = PMIx_Fence_nb(NULL, 0, info, 1, end_fence, NULL);
    if (status != PMIX_SUCCESS)
        return status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status;
    uint64_t began = iso_now();
    /* One PE's finding ends the job, so most of them seldom ask. */
    uint64_t next_check = (uint64_t)(1 + group->local_rank) * ISO_SECOND;
    bool warns = group->pe < 2; /* two, since either may be the missing one */
    while (!__atomic_load_n(&fence.done, __ATOMIC_ACQUIRE)) {
        uint64_t waited = iso_now() - began;
        if (waited < next_check) {
            iso_futex_wait(&fence.done, 0, next_check - waited);
            continue;
        }
        iso_absence_check();
        next_check = waited + iso_min(waited, next_check / 8 + 2 * ISO_SECOND);
        if (warns && waited > WARNING_TIME) {
            iso_say("warning: still waiting for other PEs to call shmem_init; if one has exited "
                    "instead, the job will never start");
            warns = false;
        }
    }
    return fence.status;
}
