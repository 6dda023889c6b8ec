/* paddock-watch: the daemon's child that makes the rounds; see watch.h. */
#include "agent/lib/rate.h"
#include "agent/lib/watch.h"
#include "agent/recorder/confinement.h"
#include "agent/recorder/watcher.h"

#include <err.h>
#include <malloc.h>
#include <string.h>
#include <unistd.h>

#define SECOND_LOOK_SECONDS 1

int main(void)
{
    json_t *seen = NULL;
    uint64_t next_heartbeat = 0;
    int result = confinement_enter_watcher();

    if (result < 0)
        errx(EXIT_FAILURE, "cannot confine itself: %s", strerror(-result));
    watcher_meet_accounts();
    for (;;) {
        if (clock_now(CLOCK_BOOTTIME) >= next_heartbeat) {
            watcher_heartbeat();
            next_heartbeat = clock_now(CLOCK_BOOTTIME) + WATCH_HEARTBEAT_SECONDS * SECOND;
        }
        bool has_suspects = watcher_scan(&seen);

        /* Judging a stray reads the journal, which takes a megabyte that free() would keep. */
        malloc_trim(0);
        sleep(has_suspects ? SECOND_LOOK_SECONDS : WATCH_SCAN_SECONDS);
    }
}
