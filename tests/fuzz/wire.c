/* The input is a batch's records. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/wire_model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    model_decode(data, size);
    return 0;
}
