/* paddock-watch: the daemon's child that makes the rounds; see watch.h. */
#include "agent/recorder/confinement.h"
#include "agent/recorder/watcher.h"
#include "agent/root/daemon/helpers.h"

#include <err.h>
#include <malloc.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SECOND_LOOK_SECONDS 1

static time_t seconds_since_boot(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec;
}

int main(void)
{
    json_t *seen = NULL;
    time_t next_heartbeat = 0;
    int result = confinement_enter_watcher();

    if (result < 0)
        errx(EXIT_FAILURE, "cannot confine itself: %s", strerror(-result));
    watcher_meet_accounts();
    for (;;) {
        if (seconds_since_boot() >= next_heartbeat) {
            watcher_heartbeat();
            next_heartbeat = seconds_since_boot() + WATCH_HEARTBEAT_SECONDS;
        }
        bool has_suspects = watcher_scan(&seen);

        /* Judging a stray reads the journal, which takes a megabyte that free() would keep. */
        malloc_trim(0);
        sleep(has_suspects ? SECOND_LOOK_SECONDS : WATCH_SCAN_SECONDS);
    }
}
