/* isoheap-info: the versions, the settings, and what this machine offers. */
#include <limits.h>
#include <shmem.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/os.h"
#include "base/size.h"
#include "heap/capacity.h"
#include "heap/device/gpu.h"
#include "heap/heap.h"
#include "runtime/boot/boot.h"
#include "runtime/job/network.h"
#include "runtime/job/network_choice.h"
#include "runtime/topo/topo.h"
#include "tools/info/self_test.h"

#define USAGE                                                                                      \
    "usage: isoheap-info [--help | --version | --self-test]\n"                                     \
    "Prints Isoheap's versions, its settings, and what this machine offers.\n"                     \
    "With --self-test, under a launcher, it checks data and ordering between the hosts.\n"

static iso_status own_vote(const struct iso_group *alone, iso_status mine)
{
    (void)alone;
    return mine;
}

static void tell_nobody(const struct iso_group *alone, int root, void *data, size_t bytes)
{
    (void)alone, (void)root, (void)data, (void)bytes;
}

static void tell_no_neighbour(const struct iso_group *alone, void *data, size_t bytes)
{
    tell_nobody(alone, 0, data, bytes);
}

static void leave_in_place(void *start, size_t bytes)
{
    (void)start, (void)bytes;
}

/* Makes a small heap of the kind, and a block in it, as a job of one PE would. */
static void try_segment(enum iso_segment_kind kind)
{
    static const struct iso_group alone = {0, 1, 0, 1, own_vote, tell_nobody, tell_no_neighbour};
    size_t page = iso_segment_page_size(kind);
    size_t huge_page = iso_heap_usable_huge_page(iso_huge_page_size());
    struct iso_heap_config config = {
        .capacity = iso_max(4 * ISO_MIB, huge_page),
        .arena_size = ISO_PIN_TABLE_SIZE,
        .unshared_arena_size = ISO_PIN_TABLE_SIZE,
        .page_size = page,
        .huge_page_size = huge_page,
        .kind = kind,
        .provide = iso_network_allocate,
        .opened = leave_in_place,
    };
    struct iso_heap heap;
    struct iso_chunk block;
    const char *name = iso_segment_kind_name(kind);
    if (iso_heap_open(&alone, &config, &heap) != ISO_OK) {
        printf("    %-6sno: %s\n", name, iso_failure());
        return;
    }
    if (iso_heap_allocate(&heap, config.capacity, ISO_GRANULE, false, &block) != ISO_OK)
        printf("    %-6sno: %s\n", name, iso_failure());
    else if (heap.huge_bytes)
        printf("    %-6syes, with pages of %s, and of %s for large blocks\n", name,
               iso_size_format(page).chars, iso_size_format(huge_page).chars);
    else
        printf("    %-6syes, with pages of %s\n", name, iso_size_format(page).chars);
    iso_network_close();
    iso_heap_close(&heap);
}

static void print_launcher(const char *name)
{
    const char *folders = getenv("PATH");
    while (folders && *folders) {
        char path[PATH_MAX];
        struct stat file;
        int length = (int)strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s/%s", length, folders, name);
        if (length > 0 && access(path, X_OK) == 0 && stat(path, &file) == 0 &&
            S_ISREG(file.st_mode)) {
            printf("    %-16s%s\n", name, path);
            return;
        }
        folders += length + (folders[length] == ':');
    }
    printf("    %-16snot on PATH\n", name);
}

static void print_machine(void)
{
    static const char *const launchers[] = {"mpirun", "mpirun.openmpi", "prterun", "srun"};
    printf("\nThis machine\n");
    printf("  Default capacity: %s, divided among the node's PEs\n",
           iso_size_format(iso_capacity_default(1, &(struct iso_heap_config){0})).chars);
    printf("  Segment kinds and page sizes:\n");
    for (enum iso_segment_kind kind = ISO_SEGMENT_MEMFD; kind <= ISO_SEGMENT_UCX; kind++)
        try_segment(kind);
    iso_choice_print_links(stdout);
    printf("  GPUs:\n");
    iso_gpu_print_drivers(stdout);
    printf("  Launchers:\n");
    for (size_t i = 0; i < ISO_COUNT(launchers); i++)
        print_launcher(launchers[i]);
}

int main(int argc, char **argv)
{
    bool help = argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0);
    bool version = argc > 1 && strcmp(argv[1], "--version") == 0;
    bool self_test = argc > 1 && strcmp(argv[1], "--self-test") == 0;
    int unexpected = help || version || self_test ? 2 : 1;
    if (argc > unexpected) {
        fprintf(stderr, "isoheap-info: unexpected argument %s\n" USAGE, argv[unexpected]);
        return 2;
    }
    if (self_test)
        return iso_self_test();
    if (help)
        return fputs(USAGE, stdout) < 0 || fflush(stdout) != 0;
    printf("%s, OpenSHMEM %d.%d\n", SHMEM_VENDOR_STRING, SHMEM_MAJOR_VERSION, SHMEM_MINOR_VERSION);
    if (version)
        return fflush(stdout) != 0;
    printf("  PMIx:  %s\n  hwloc: %s\n", iso_boot_pmix_version(), iso_topo_version());
    iso_choice_print_versions(stdout);

    iso_status settings = iso_settings_read();
    if (settings != ISO_OK)
        fprintf(stderr, "isoheap-info: %s\n", iso_failure());
    iso_settings_warn_unknown();
    printf("\nSettings\n");
    iso_settings_print(stdout);
    print_machine();
    return fflush(stdout) != 0 || settings != ISO_OK;
}
