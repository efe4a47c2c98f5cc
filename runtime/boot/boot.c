/* Chooses the launcher, and counts what is asked of it. */
#include "runtime/boot/boot.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/assert.h"
#include "base/log.h"
#include "runtime/boot/claim.h"
#include "runtime/boot/steps.h"

static const struct iso_launcher *const launchers[] = {&iso_pmix_launcher}; /* the best first */

static const struct iso_launcher *find_launcher(void)
{
    for (size_t i = 0; i < ISO_COUNT(launchers) && !iso_claim_is_taken(); i++)
        if (launchers[i]->is_present())
            return launchers[i];
    return &iso_single_launcher;
}

bool iso_boot_is_launched(void)
{
    return find_launcher() != &iso_single_launcher;
}

int iso_boot_rank_hint(void)
{
    long rank = iso_claim_is_taken() ? 0 : find_launcher()->rank_hint();
    return rank > 0 && rank <= INT32_MAX ? (int)rank : 0;
}

void iso_boot_reserve_rank(void)
{
    iso_claim_reserve();
}

bool iso_boot_has_mpi(void)
{
    return dlsym(RTLD_DEFAULT, "MPI_Init") != NULL;
}

static int compare_ranks(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

iso_status iso_boot_start(struct iso_boot *boot)
{
    free(boot->local_pes);
    iso_claim_settle();
    *boot = (struct iso_boot){.launcher = find_launcher()};
    if (boot->launcher->join(boot) != ISO_OK)
        return ISO_FAILED;
    size_t count = (size_t)boot->group.local_size;
    qsort(boot->local_pes, count, sizeof(int), compare_ranks);
    const int *own = bsearch(&boot->group.pe, boot->local_pes, count, sizeof(int), compare_ranks);
    if (!own)
        return iso_fail("the launcher left this PE out of the list of its node's PEs");
    boot->group.local_rank = (int)(own - boot->local_pes);
    boot->threads = boot->launcher->threads;
    iso_boot_begin_steps(boot);
    return ISO_OK;
}

void iso_boot_stop(struct iso_boot *boot, bool may_exec)
{
    if (boot->launcher && boot->launcher->leave)
        boot->launcher->leave(may_exec);
    free(boot->local_pes);
    boot->local_pes = NULL;
}

void iso_boot_publish(struct iso_boot *boot, const char *key, const void *data, size_t bytes)
{
    if (boot->group.local_size < boot->group.size)
        boot->counts.published += bytes;
    if (boot->group.size > 1)
        boot->launcher->publish(boot, ISO_SCOPE_JOB, key, data, bytes);
}

void *iso_boot_look_up(struct iso_boot *boot, int pe, const char *key, size_t *bytes)
{
    ISO_ASSERT(boot->group.size > 1);
    __atomic_fetch_add(&boot->counts.look_ups, 1, __ATOMIC_RELAXED);
    return boot->launcher->look_up(pe, key, bytes);
}

void iso_boot_refuse_version(int pe)
{
    iso_fatal("PE %d runs another version of Isoheap; install the same one on all hosts", pe);
}

void iso_boot_read(struct iso_boot *boot, int pe, const char *key, void *data, size_t bytes)
{
    size_t sent = 0;
    void *copy = iso_boot_look_up(boot, pe, key, &sent);
    if (sent != bytes)
        iso_boot_refuse_version(pe);
    memcpy(data, copy, bytes);
    free(copy);
}

void iso_boot_fence(struct iso_boot *boot)
{
    if (boot->group.size == 1)
        return;
    boot->counts.fences++;
    boot->launcher->fence(boot);
}

void iso_boot_barrier(const struct iso_boot *boot)
{
    if (boot->group.size > 1)
        boot->launcher->barrier();
}
