#include "runtime/boot/pmix/disconnect.h"

#include <pthread.h>

#include "base/annotate.h"
#include "base/os.h"

#define MOMENT (40 * ISO_MS)

static pthread_key_t key;

static void end_slowly(void *unused)
{
    (void)unused;
    iso_nap(MOMENT);
}

static void mark_thread(pmix_status_t status, pmix_value_t *value, void *unused)
{
    (void)status, (void)value, (void)unused;
    pthread_setspecific(key, &key);
}

pmix_status_t iso_pmix_disconnect(const pmix_proc_t *self, bool others_may_follow)
{
    static const pmix_key_t size = PMIX_JOB_SIZE;
    static pmix_proc_t job; /* the request keeps a pointer */
    job = *self;
    job.rank = PMIX_RANK_WILDCARD;
    iso_annotate_excuse_leaks(true);
    /* Any request will do whose answer comes on that thread. */
    bool is_slow = others_may_follow && pthread_key_create(&key, end_slowly) == 0 &&
                   PMIx_Get_nb(&job, size, NULL, 0, mark_thread, NULL) == PMIX_SUCCESS;
    pmix_status_t status = PMIx_Finalize(NULL, 0);
    iso_annotate_excuse_leaks(false);
    if (is_slow) /* for the server to see the socket close before it hears of the exit */
        iso_nap(MOMENT);
    return status;
}
