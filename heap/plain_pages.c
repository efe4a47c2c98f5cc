#include "heap/plain_pages.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/os.h"

struct survey {
    const struct iso_image *image;
    const struct iso_segment *moved_to;
    uint64_t executable; /* its inode */
    size_t plain_bytes;
    bool has_device;
};

/* Linux does not say which pages are pinned, nor count all pins. But what can pin them is open or
 * mapped, under one of these names. */
static bool can_pin(const char *name)
{
    static const char *const prefixes[] = {
        "anon_inode:[io_uring]",
        "anon_inode:[userfaultfd]",
        "anon_inode:[vfio",
        "/[aio]",
        "/dev/accel",
        "/dev/cxi",
        "/dev/dri/",
        "/dev/hfi1",
        "/dev/infiniband/",
        "/dev/iommu",
        "/dev/kfd",
        "/dev/nvidia",
        "/dev/vfio/",
        "/dev/xpmem",
    };
    for (size_t i = 0; i < ISO_COUNT(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static bool has_descriptor_that_can_pin(void)
{
    bool found = false;
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return true;
    for (const struct dirent *entry; !found && (entry = readdir(descriptors));) {
        char name[64] = "";
        found = readlinkat(dirfd(descriptors), entry->d_name, name, sizeof name - 1) > 0 &&
                can_pin(name);
    }
    closedir(descriptors);
    return found;
}

/* As the loader left it, whatever its protection. */
static bool is_plain(const struct survey *survey, const struct iso_span *span,
                     const struct iso_mapping *mapping)
{
    if (survey->moved_to)
        return iso_segment_is_behind(survey->moved_to, mapping);
    return !mapping->is_shared &&
           (mapping->inode == 0 ||
            (mapping->inode == survey->executable &&
             mapping->start < (uintptr_t)span->pages.base + span->from_file));
}

static void note_mapping(struct iso_mapping mapping, void *argument)
{
    struct survey *survey = argument;
    survey->has_device |= can_pin(mapping.name);
    if (survey->image->headers >= mapping.start && survey->image->headers < mapping.end)
        survey->executable = mapping.inode; /* which come before the variables */
    for (int i = 0; i < survey->image->span_count; i++) {
        const struct iso_span *span = &survey->image->spans[i];
        uintptr_t start = iso_max(mapping.start, (uintptr_t)span->pages.base);
        uintptr_t end = iso_min(mapping.end, (uintptr_t)span->pages.base + span->pages.size);
        if (start < end && is_plain(survey, span, &mapping))
            survey->plain_bytes += end - start;
    }
}

iso_status iso_pages_are_plain(const struct iso_image *image, const struct iso_segment *moved_to)
{
    struct survey survey = {image, moved_to};
    size_t bytes = 0;
    for (int i = 0; i < image->span_count; i++)
        bytes += image->spans[i].pages.size;
    if (!iso_mappings_visit(note_mapping, &survey))
        return iso_fail("cannot read /proc/self/maps: %m");
    if (survey.plain_bytes != bytes)
        return iso_fail("the program has unmapped some of them, or mapped something over them");
    uint64_t pinned_kib = 0;
    iso_read_number("/proc/self/status", "VmPin:", &pinned_kib);
    if (!moved_to && (survey.has_device || pinned_kib > 0 || has_descriptor_that_can_pin()))
        return iso_fail("a device or the kernel may have pinned some of them");
    return ISO_OK;
}
