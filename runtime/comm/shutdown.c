#include "runtime/comm/shutdown.h"

#include "transport/net.h"

void iso_comm_expect_silence(void)
{
    iso_net_expect_silence();
}

bool iso_comm_is_held_here(void)
{
    return iso_net_is_held_here();
}

void iso_comm_freeze(void)
{
    iso_net_freeze();
}

void iso_comm_close(void)
{
    iso_net_close(true);
}
