/* Chooses the launcher, and counts what is asked of it. */
#include "runtime/boot/boot.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/assert.h"
#include "base/log.h"
#include "base/os.h"
#include "runtime/boot/claim.h"
#include "runtime/boot/steps.h"

/* The best first. */
static const struct iso_launcher *const launchers[] = {&iso_pmix_launcher, &iso_pmi_launcher};

/* Which this process has joined, whatever it has borrowed since. */
static const struct iso_launcher *joined;

static const struct iso_launcher *find_launcher(void)
{
    for (size_t i = 0; i < ISO_COUNT(launchers); i++)
        if (launchers[i]->is_present() && !launchers[i]->is_taken())
            return launchers[i];
    return &iso_single_launcher;
}

bool iso_boot_rank_is_taken(void)
{
    for (size_t i = 0; i < ISO_COUNT(launchers); i++)
        if (launchers[i]->is_present() && launchers[i]->is_taken())
            return true;
    return false;
}

/* Flux can offer the same rank in two ways. */
static void take_rank(void)
{
    for (size_t i = 0; i < ISO_COUNT(launchers); i++)
        if (launchers[i]->take && launchers[i]->is_present())
            launchers[i]->take();
}

bool iso_boot_is_launched(void)
{
    return find_launcher() != &iso_single_launcher;
}

int iso_boot_rank_hint(void)
{
    long rank =
        !iso_boot_is_launched() && iso_boot_rank_is_taken() ? 0 : find_launcher()->rank_hint();
    return rank > 0 && rank <= INT32_MAX ? (int)rank : 0;
}

void iso_boot_reserve_rank(void)
{
    if (find_launcher() != &iso_pmix_launcher)
        return;
    iso_claim_reserve();
    take_rank();
}

bool iso_boot_has_mpi(void)
{
    return dlsym(RTLD_DEFAULT, "MPI_Init") != NULL;
}

void *iso_boot_allocate(size_t count, size_t size)
{
    void *memory = calloc(count, iso_max(size, 1));
    if (!memory)
        iso_fatal("malloc has no memory for %zu bytes to start the job with", count * size);
    return memory;
}

/* Containers may share a host's name or its kernel, and still not its System V segments. */
uint64_t iso_boot_node_identity(void)
{
    char host[256] = "";
    char kernel[64] = "";
    struct stat segments = {0};
    if (gethostname(host, sizeof host - 1) != 0 ||
        !iso_read_text("/proc/sys/kernel/random/boot_id", kernel, sizeof kernel) ||
        stat("/proc/self/ns/ipc", &segments) != 0)
        iso_debug("hosts are told apart by less than name, boot and IPC namespace: %m");
    return iso_hash(iso_hash(segments.st_ino, host, strlen(host)), kernel, strlen(kernel));
}

void iso_boot_add_neighbour(struct iso_boot *boot, int pe)
{
    size_t count = (size_t)++boot->group.local_size;
    boot->local_pes = realloc(boot->local_pes, count * sizeof *boot->local_pes);
    if (!boot->local_pes)
        iso_fatal("malloc has no memory for the list of this node's PEs");
    boot->local_pes[count - 1] = pe;
}

void iso_boot_borrow(struct iso_boot *boot, const struct iso_lender *lender, jmp_buf *escape)
{
    boot->lender = lender;
    boot->escape = escape;
}

void iso_boot_give_up(const struct iso_boot *boot)
{
    if (boot->lender)
        longjmp(*boot->escape, 1);
    iso_fatal("%s", iso_failure());
}

static int compare_ranks(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

iso_status iso_boot_start(struct iso_boot *boot)
{
    free(boot->local_pes);
    iso_claim_settle();
    const struct iso_launcher *launcher = boot->lender ? &iso_lent_launcher : find_launcher();
    *boot = (struct iso_boot){launcher, boot->lender, boot->escape, launcher->supervises,
                              launcher->abort != NULL};
    if (launcher->leave) {
        joined = launcher;
        take_rank();
    }
    if (boot->launcher->join(boot) != ISO_OK)
        return ISO_FAILED;
    size_t count = (size_t)boot->group.local_size;
    qsort(boot->local_pes, count, sizeof(int), compare_ranks);
    const int *own = bsearch(&boot->group.pe, boot->local_pes, count, sizeof(int), compare_ranks);
    if (!own)
        return iso_fail("the launcher left this PE out of the list of its node's PEs");
    boot->group.local_rank = (int)(own - boot->local_pes);
    boot->threads = joined ? joined->threads : 0;
    iso_boot_begin_steps(boot);
    return ISO_OK;
}

void iso_boot_stop(struct iso_boot *boot, bool may_exec)
{
    if (joined)
        joined->leave(may_exec);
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
        boot->launcher->barrier(boot);
}

void iso_boot_keep(const struct iso_boot *boot, int pe, const char *key)
{
    if (boot->group.size > 1 && boot->launcher->keep)
        boot->launcher->keep(pe, key);
}

bool iso_boot_is_lost(const struct iso_boot *boot)
{
    return boot->launcher->is_lost && boot->launcher->is_lost();
}

void iso_boot_abort(int status)
{
    if (joined && joined->abort)
        joined->abort(status);
}

void iso_boot_await_all_exits(const struct iso_boot *boot)
{
    if (boot->group.size > 1 && boot->launcher->await_all_exits)
        boot->launcher->await_all_exits(boot);
}
