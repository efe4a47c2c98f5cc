/* The CUDA stand-in is strict: refusals [punch | unmap | leak]. Each argument makes it abort. */
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../heap/device/cuda_calls.h"
#include "check.h"

#define DECLARE(name, parameters) unsigned name parameters;
ISO_CUDA_CALLS(DECLARE)

int main(int argc, char **argv)
{
    const char *abuse = argc > 1 ? argv[1] : "";
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *start = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct CUctx_st *context;
    CHECK(start != MAP_FAILED && mprotect(start + 2 * page, page, PROT_READ) == 0);

    CHECK_EQUAL(cuMemHostRegister_v2(start, page, 3), 3);
    CHECK(cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&context, 0) == 0);
    CHECK_EQUAL(cuMemHostRegister_v2(start, page, 3), 201);
    CHECK_EQUAL(cuCtxPushCurrent_v2(context), 0);
    CHECK_EQUAL(cuMemHostRegister_v2(start, page, 0x100), 1);
    CHECK_EQUAL(cuMemHostRegister_v2(start, 3 * page, 3), 1);
    CHECK_EQUAL(cuMemHostRegister_v2(start + 8, page, 3), 0);
    CHECK_EQUAL(cuMemHostRegister_v2(start, 9, 3), 712);
    CHECK_EQUAL(cuMemHostRegister_v2(start + page, page, 3), 712);
    CHECK_EQUAL(cuMemHostUnregister(start), 713);
    CHECK_EQUAL(cuMemHostUnregister(start + 9), 1);

    int status;
    pid_t child = fork();
    if (child == 0)
        _exit((int)cuMemHostUnregister(start + 8));
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 3);

    if (strcmp(abuse, "punch") == 0)
        CHECK(madvise(start, page, MADV_REMOVE) == 0);
    if (strcmp(abuse, "unmap") == 0)
        CHECK(munmap(start, page) == 0);
    if (strcmp(abuse, "leak") != 0)
        CHECK_EQUAL(cuMemHostUnregister(start + 8), 0);
    return (int)cuDevicePrimaryCtxRelease_v2(0);
}
