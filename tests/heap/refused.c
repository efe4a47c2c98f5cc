/* Start-up is expected to fail, and to tell every PE so. */
#include "probe.h"

int main(void)
{
    int provided;
    size_t before = proc_bytes("/proc/self/status", "VmSize:");
    CHECK(shmem_init_thread(SHMEM_THREAD_SINGLE, &provided) != 0);
    CHECK(proc_bytes("/proc/self/status", "VmSize:") < before + GIB); /* no window is left */
    puts("refused");
    return 0;
}
