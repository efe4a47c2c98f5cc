#include "transport/motion.h"

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* What is delivered counts only while more is queued, because the host of a PE that has stopped
 * still takes each probe. */
bool iso_motion_look(int fd, struct iso_motion *seen)
{
    struct tcp_info info = {0};
    int queued;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0 ||
        ioctl(fd, SIOCOUTQ, &queued) != 0)
        return false;
    struct iso_motion before = *seen;
    *seen =
        (struct iso_motion){info.tcpi_data_segs_in, info.tcpi_bytes_acked + info.tcpi_delivered};
    return seen->incoming != before.incoming ||
           (before.outgoing > 0 && seen->outgoing != before.outgoing && queued > 0);
}
