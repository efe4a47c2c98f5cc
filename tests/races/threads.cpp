// A thread gets into a vector that the main one reads: after a handshake if there is an argument.
#include <shmem.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

static long source[4];

int main(int argc, char **)
{
    shmem_init();
    std::vector<long> dest(4);
    std::mutex mutex;
    std::condition_variable changed;
    bool done = false;
    std::thread thread([&] {
        shmem_get(dest.data(), source, 4, 0);
        std::lock_guard<std::mutex> guard(mutex);
        done = true;
        changed.notify_one();
    });
    if (argc > 1) {
        std::unique_lock<std::mutex> guard(mutex);
        changed.wait(guard, [&] { return done; });
    }
    long seen = dest[2];
    thread.join();
    shmem_finalize();
    return seen != 0;
}
