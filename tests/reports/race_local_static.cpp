/* A function-local static is filled by a get in whichever thread comes first, and read by both. */
#include <thread>

#include "case.h"

static long source[4] = {1, 2, 3, 4};

struct Table {
    long values[4];
    Table()
    {
        fill();
    }
    void fill()
    {
        shmem_long_get(values, source, 4, 1 - shmem_my_pe()); /* @first */
    }
};

APART static Table &table()
{
    static Table only;
    return only;
}

int main(int argc, char **argv)
{
    start_with_threads();
    auto use = [&] {
        if (GIVEN("racy"))
            table().fill();
        NEED(table().values[2] == 3);
    };
    std::thread one(use), other(use);
    one.join();
    other.join();
    return finish();
}
