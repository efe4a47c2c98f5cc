#include "runtime/job/calm.h"

#include <time.h>

#include "base/os.h"
#include "runtime/comm/wait.h"

#define PAUSE (20 * ISO_MS)
#define WINDOW (60 * ISO_MS)
#define PERIOD (2 * ISO_SECOND)

static uint64_t last_wait;  /* when it was noticed */
static uint64_t busy_since; /* or 0 */

uint64_t iso_time_until_calm(void)
{
    uint64_t now = iso_now();
    if (__atomic_exchange_n(&iso_has_synchronised, false, __ATOMIC_RELAXED)) {
        busy_since = now - last_wait < PERIOD ? busy_since : 0;
        last_wait = now;
    }
    if (now - last_wait >= PAUSE) {
        busy_since = 0;
        return 0;
    }
    busy_since = busy_since ? busy_since : now;
    struct timespec common;
    bool is_window =
        clock_gettime(CLOCK_REALTIME, &common) == 0 &&
        ((uint64_t)common.tv_sec * ISO_SECOND + (uint64_t)common.tv_nsec) % PERIOD < WINDOW;
    return is_window && now - busy_since >= PERIOD ? 0 : PAUSE;
}
