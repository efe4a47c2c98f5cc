#include "runtime/comm/symmetric.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/fortran.h"
#include "base/os.h"
#include "base/symbols.h"
#include "heap/device/gpu.h"
#include "heap/globals.h"
#include "heap/image.h"

static bool holds(struct iso_region region, const void *address)
{
    return (uintptr_t)address - (uintptr_t)region.base < region.size;
}

static bool is_on_stack(const void *address)
{
    pthread_attr_t attributes;
    void *base;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return false;
    bool found = pthread_attr_getstack(&attributes, &base, &size) == 0 &&
                 holds((struct iso_region){base, size}, address);
    pthread_attr_destroy(&attributes);
    return found;
}

static int find_thread_local(struct dl_phdr_info *object, size_t size, void *address)
{
    (void)size;
    for (int i = 0; i < object->dlpi_phnum && object->dlpi_tls_data; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS &&
            holds((struct iso_region){object->dlpi_tls_data, object->dlpi_phdr[i].p_memsz},
                  address))
            return 1;
    return 0;
}

const char *iso_address_kind(const void *address)
{
    static char library[PATH_MAX];
    struct iso_place place;
    if (iso_locate(address, 1, &place) && place.region != ISO_REGION_HEAP)
        return "a global or static variable";
    if (holds(iso_facts->heap_slice, address))
        return "in the symmetric heap's range, but beyond every block";
    if (holds(iso_facts->heap_window, address) || holds(iso_globals_mapping(), address))
        return "in another PE's memory, as shmem_ptr gives it, which only loads and stores can use";
    if (iso_is_gpu_only(address))
        return "a GPU's address, as cudaMalloc, hipMalloc or shmemx_device_ptr gives it";
    if (dl_iterate_phdr(find_thread_local, (void *)address))
        return "a thread-local variable";
    if (is_on_stack(address))
        return "on the stack";

    const char *module = iso_module_name(address);
    if (module && !module[0])
        return "read-only data of the executable";
    if (module) {
        snprintf(library, sizeof library, "a variable of the shared library %s", module);
        return library;
    }
    unsigned char resident;
    if (mincore((void *)iso_round_down((uintptr_t)address, iso_page_size()), 1, &resident) != 0)
        return "not mapped at all, so a wild pointer or another PE's";
    return "private memory, probably from malloc";
}

void iso_bad_pointer(const char *name)
{
    iso_fatal("%s is NULL; pass the address of an object", name);
}

void iso_bad_block_start(const void *pointer, const void *block, size_t size)
{
    iso_fatal("%p is %zu bytes inside the %zu-byte block at %p; pass the pointer that "
              "shmem_malloc returned",
              pointer, (size_t)((const char *)pointer - (const char *)block), size, block);
}

static _Noreturn void leaves_region(const char *name, const void *address, size_t bytes,
                                    struct iso_place start)
{
    if (bytes > PTRDIFF_MAX)
        iso_fatal("the size of %s (%p) overflows; check for a negative or uninitialized count or "
                  "stride",
                  name, address);
    iso_fatal("the %zu bytes of %s at %p run past the end of %s by %zu; check the count", bytes,
              name, address,
              start.region == ISO_REGION_HEAP ? "the symmetric heap" : "the global variables",
              bytes - (iso_facts->regions[start.region].size - start.offset));
}

bool iso_locate_constant(const void *address, size_t bytes, struct iso_place *place)
{
    const struct iso_region *relocated = &iso_facts->regions[ISO_REGION_RELOCATED];
    size_t offset = (uintptr_t)address - (uintptr_t)relocated->base;
    if (!iso_image_is_constant(address, bytes))
        return false;
    *place = iso_fits(offset, bytes, relocated->size)
                 ? (struct iso_place){offset, ISO_REGION_RELOCATED}
                 : (struct iso_place){(uintptr_t)address, ISO_REGION_CONSTANT};
    return true;
}

struct iso_place iso_place_outside_regions(const char *name, const void *address, size_t bytes,
                                           enum iso_access access)
{
    struct iso_place start;
    if (!address)
        iso_bad_pointer(name);
    if (access == ISO_READ && iso_locate_constant(address, bytes, &start))
        return start;
    if (iso_locate(address, 1, &start))
        leaves_region(name, address, bytes, start);
    iso_fatal("%s (%p) is not symmetric: it is %s; use memory from shmem_malloc, or a global or "
              "static variable of the executable%s",
              name, address, iso_address_kind(address),
              iso_is_fortran_program() ? " (in Fortran: shpalloc, COMMON, SAVE or a module, and no "
                                         "array section with gaps, which is passed as a copy)"
                                       : "");
}
