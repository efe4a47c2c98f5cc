/* The life cycle, and questions about the job. */
#include "base/log.h"
#include "runtime/api/api.h"
#include "runtime/job/lifecycle.h"

int iso_api_init_thread(int requested, int *provided)
{
    if (requested < SHMEM_THREAD_SINGLE || requested > SHMEM_THREAD_MULTIPLE)
        iso_fatal("requested is %d; pass SHMEM_THREAD_SINGLE, _FUNNELED, _SERIALIZED or _MULTIPLE",
                  requested);
    if (!iso_init(requested))
        return 1;
    if (provided)
        *provided = iso_promised_thread_level();
    return 0;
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
