/* The input is two bytes of capacity, then calls of four bytes: which, a choice, and a size. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/allocator_model.h"

static size_t scaled(const uint8_t *bytes, unsigned shifts)
{
    return ((size_t)bytes[0] + 1) << bytes[1] % shifts;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct model model;
    if (size < 2)
        return 0;
    model_open(&model, scaled(data, 26));
    for (const uint8_t *call = data + 2; data + size - call >= 4; call += 4) {
        size_t bytes = scaled(call + 2, call[0] < 240 ? 16 : 56);
        if (call[0] % 4 == 0 || model.count == 0)
            model_take(&model, bytes, 64);
        else if (call[0] % 4 == 1)
            model_take(&model, bytes, (size_t)1 << call[1] % 36);
        else if (call[0] % 4 == 2)
            model_free(&model, call[1] % model.count);
        else
            model_resize(&model, call[1] % model.count, bytes);
        model_check(&model);
    }
    model_close(&model);
    return 0;
}
