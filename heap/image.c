#include "heap/image.h"

#include <link.h>

#include "base/arith.h"
#include "base/os.h"

static int take_first(struct dl_phdr_info *object, size_t size, void *result)
{
    (void)size;
    *(struct dl_phdr_info *)result = (struct dl_phdr_info){
        .dlpi_addr = object->dlpi_addr,
        .dlpi_phdr = object->dlpi_phdr,
        .dlpi_phnum = object->dlpi_phnum,
    };
    return 1;
}

static struct dl_phdr_info executable(void)
{
    struct dl_phdr_info object = {0};
    dl_iterate_phdr(take_first, &object);
    return object;
}

static uintptr_t relro_end(const struct dl_phdr_info *object, uintptr_t start, uintptr_t end)
{
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        uintptr_t first = object->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_GNU_RELRO && first >= start && first < end)
            return first + header->p_memsz;
    }
    return start;
}

static void add_span(struct iso_image *image, const struct dl_phdr_info *object,
                     const ElfW(Phdr) * header)
{
    uintptr_t loaded_at = object->dlpi_addr + header->p_vaddr;
    uintptr_t end = loaded_at + header->p_memsz;
    uintptr_t start = relro_end(object, loaded_at, end);
    if (start >= end || image->span_count == ISO_IMAGE_SPANS)
        return;
    size_t page = iso_page_size();
    uintptr_t first_page = iso_round_down(start, page);
    struct iso_span span = {
        .bytes = {(char *)start, end - start},
        .pages = {(char *)first_page, iso_round_up(end, page) - first_page},
        .from_file = iso_round_up(iso_max(loaded_at + header->p_filesz, start), page) - first_page,
    };
    image->spans[image->span_count++] = span;
    image->writable_size += span.pages.size;
}

void iso_image_inspect(struct iso_image *image)
{
    struct dl_phdr_info object = executable();
    *image = (struct iso_image){.headers = (uintptr_t)object.dlpi_phdr};
    uint64_t hash = iso_hash(0, object.dlpi_phdr, object.dlpi_phnum * sizeof *object.dlpi_phdr);
    for (int i = 0; i < object.dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object.dlpi_phdr[i];
        if (header->p_type == PT_LOAD && (header->p_flags & PF_W))
            add_span(image, &object, header);
        if (header->p_type == PT_GNU_RELRO) {
            uintptr_t start = object.dlpi_addr + header->p_vaddr;
            uintptr_t first_page = iso_round_down(start, iso_page_size());
            image->relocated =
                (struct iso_region){(char *)first_page, start + header->p_memsz - first_page};
            image->writable_size += iso_round_up(image->relocated.size, iso_page_size());
        }
        if (header->p_type == PT_NOTE) /* holds the build id */
            hash = iso_hash(hash, (void *)(object.dlpi_addr + header->p_vaddr), header->p_memsz);
    }
    image->identity = (uint32_t)hash;
}

bool iso_image_is_constant(const void *start, size_t bytes)
{
    struct dl_phdr_info object = executable();
    for (int i = 0; i < object.dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object.dlpi_phdr[i];
        bool constant = header->p_type == PT_GNU_RELRO ||
                        (header->p_type == PT_LOAD && !(header->p_flags & PF_W));
        size_t offset = (uintptr_t)start - (object.dlpi_addr + header->p_vaddr);
        if (constant && iso_fits(offset, bytes, header->p_memsz))
            return true;
    }
    return false;
}
