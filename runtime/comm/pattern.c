#include "runtime/comm/pattern.h"

#include "base/arith.h"
#include "base/log.h"

void iso_pattern_require_strides(const struct iso_pattern *pattern, ptrdiff_t least)
{
    if (pattern->dest_stride < least || pattern->source_stride < least)
        iso_fatal("the strides are %td (dst) and %td (sst); each must be at least %zu",
                  pattern->dest_stride, pattern->source_stride, pattern->block);
}

static size_t extent_of(const struct iso_strides *strides, size_t stride, size_t repeats)
{
    size_t count = iso_saturating_mul(strides->count, repeats);
    if (count == 0 || strides->block == 0)
        return 0;
    return iso_saturating_add(iso_saturating_mul(count - 1, stride), strides->block);
}

struct iso_strides iso_pattern_measure(const struct iso_pattern *pattern, size_t repeats,
                                       size_t *dest_extent, size_t *source_extent)
{
    /* Blocks that overlap are undefined, but harmless. */
    if (pattern->block > 0 && iso_saturating_mul(pattern->count, repeats) > 1)
        iso_pattern_require_strides(pattern, 0);

    struct iso_strides strides = {
        iso_saturating_mul((size_t)pattern->dest_stride, pattern->width),
        iso_saturating_mul((size_t)pattern->source_stride, pattern->width),
        iso_saturating_mul(pattern->block, pattern->width),
        pattern->count,
    };
    *dest_extent = extent_of(&strides, strides.dest, repeats);
    *source_extent = extent_of(&strides, strides.source, repeats);
    return strides;
}
