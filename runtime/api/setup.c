/* The life cycle, questions about the job, and the heap. */
#include "base/log.h"
#include "runtime/api/api.h"
#include "runtime/inspect/profile/profile.h"
#include "runtime/job/lifecycle.h"
#include "runtime/job/memory.h"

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
    return pe >= 0 && pe < iso_job.n_pes;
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

static void *allocate(struct iso_request *request)
{
    iso_call_begin();
    void *block = request->size > 0 ? iso_memory_allocate(request) : NULL;
    if (iso_job.gate == ISO_GATE_WATCHED && block)
        iso_profile_bytes(request->size);
    iso_call_end();
    return block;
}

void *iso_api_malloc(size_t size, long hints)
{
    return allocate(&(struct iso_request){size, .hints = hints});
}

void *iso_api_calloc(size_t count, size_t size)
{
    return allocate(&(struct iso_request){iso_saturating_mul(count, size), .zeroed = true});
}

void *iso_api_align(size_t alignment, size_t size)
{
    if (iso_job.checking && size > 0 &&
        (!iso_is_power_of_two(alignment) || alignment < sizeof(void *)))
        iso_fatal("the alignment is %zu; it must be a power of two, and at least %zu", alignment,
                  sizeof(void *));
    return allocate(&(struct iso_request){size, alignment, .aligned = true});
}

void *iso_api_realloc(void *block, size_t size)
{
    if (!block)
        return iso_api_malloc(size, 0);
    if (iso_exiting_here)
        return NULL;
    void *moved = NULL;
    iso_call_begin();
    if (size == 0)
        iso_memory_free(block);
    else
        moved = iso_memory_reallocate(block, size);
    iso_call_end();
    return moved;
}

void iso_api_heap_info(shmemx_heap_info_t *info)
{
    iso_query_begin();
    iso_arg_pointer("info", info);
    iso_memory_describe(info);
    iso_query_end();
}
