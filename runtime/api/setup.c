/* The life cycle, and questions about the job. */
#include "base/log.h"
#include "runtime/api/api.h"
#include "runtime/job/lifecycle.h"

static iso_status check_level(int requested)
{
    if (requested >= SHMEM_THREAD_SINGLE && requested <= SHMEM_THREAD_MULTIPLE)
        return ISO_OK;
    return iso_fail(
        "requested is %d; pass SHMEM_THREAD_SINGLE, _FUNNELED, _SERIALIZED or _MULTIPLE",
        requested);
}

static int init(const struct iso_lender *lender, int requested, int *provided)
{
    if (!iso_init(lender, requested))
        return 1;
    if (provided)
        *provided = iso_promised_thread_level();
    return 0;
}

int iso_api_init_thread(int requested, int *provided)
{
    if (check_level(requested) != ISO_OK)
        iso_fatal("%s", iso_failure());
    return init(NULL, requested, provided);
}

static iso_status check_boot(const shmemx_boot_t *boot)
{
    if (!boot || !boot->allgather)
        return iso_fail("%s is NULL", boot ? "boot->allgather" : "boot");
    if (boot->pe < 0 || boot->pe >= boot->n_pes)
        return iso_fail("boot->pe is %d and boot->n_pes is %d; number the PEs from 0 to n_pes - 1",
                        boot->pe, boot->n_pes);
    if (iso_is_initialized() && (boot->pe != iso_facts->pe || boot->n_pes != iso_facts->n_pes))
        return iso_fail("this process is PE %d of %d, and cannot also be PE %d of %d; call "
                        "shmem_finalize first",
                        iso_facts->pe, iso_facts->n_pes, boot->pe, boot->n_pes);
    return ISO_OK;
}

int iso_api_init_with(const shmemx_boot_t *boot, int requested, int *provided)
{
    if (check_boot(boot) != ISO_OK || check_level(requested) != ISO_OK) {
        iso_say("%s", iso_failure());
        return 1;
    }
    return init(&(struct iso_lender){boot->pe, boot->n_pes, boot->allgather, boot->arg}, requested,
                provided);
}

void iso_api_finalize(void)
{
    if (iso_exiting_here)
        return;
    if (iso_gate == ISO_GATE_FINISHED) {
        iso_events_tolerate(false,
                            "the library is finalized already, so the call does nothing; call it "
                            "once for each shmem_init");
        return;
    }
    iso_query_begin();
    iso_query_end();
    iso_finalize();
}

void iso_api_global_exit(int status)
{
    iso_query_begin();
    iso_query_end();
    iso_global_exit(status);
}

int iso_api_query(const int *field)
{
    iso_query_begin();
    iso_query_end();
    return *field;
}

static bool is_pe(int pe)
{
    return pe >= 0 && pe < iso_facts->n_pes;
}

int iso_api_pe_accessible(int pe)
{
    iso_query_begin();
    iso_query_end();
    return is_pe(pe) && iso_runs_my_program(pe);
}

static bool is_symmetric_on(int pe, const void *address, struct iso_place *place)
{
    if (!iso_locate(address, 1, place) && !iso_locate_constant(address, 1, place))
        return false;
    return place->region < ISO_REGION_GLOBALS || iso_runs_my_program(pe);
}

int iso_api_addr_accessible(const void *address, int pe)
{
    struct iso_place place;
    iso_query_begin();
    bool accessible = is_pe(pe) && is_symmetric_on(pe, address, &place);
    iso_query_end();
    return accessible;
}

void *iso_api_ptr(shmem_team_t handle, const void *address, int pe)
{
    struct iso_place place;
    void *pointer = NULL;
    iso_query_begin();
    const struct iso_team *team = iso_arg_team_or_none(handle);
    if (team) {
        pe = iso_arg_pe(&team->members, pe);
        if (is_symmetric_on(pe, address, &place))
            pointer = iso_mapped(pe, place);
    }
    iso_query_end();
    return pointer;
}
