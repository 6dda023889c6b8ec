/*
 * paddock-watch: makes the rounds; see watcher.h. It has the host's one timer. The kernel's process
 * connector would tell of a new uid, but is deaf in a container, and neither an enrolment nor a
 * change in a directory raises an event.
 */
#include "agent/inspect/bell.h"
#include "agent/inspect/confinement.h"
#include "agent/inspect/holder.h"
#include "agent/inspect/watcher.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/rate.h"
#include "agent/lib/watch.h"

#include <err.h>

#define SECOND_LOOK_SECONDS 1

int main(void)
{
    json_t *seen = NULL;
    uint64_t next_heartbeat = 0;
    int result;

    holder_use(HOLD_FD);
    audit_use_channel(WATCH_AUDIT_FD);
    if ((result = confinement_enter_watcher()) < 0)
        errx(EXIT_FAILURE, "cannot confine itself: %s", strerror(-result));
    bell_start();
    watcher_meet_accounts();
    for (;;) {
        if (clock_now(CLOCK_BOOTTIME) >= next_heartbeat) {
            watcher_heartbeat();
            next_heartbeat = clock_now(CLOCK_BOOTTIME) + WATCH_HEARTBEAT_SECONDS * SECOND;
        }
        sleep(watcher_scan(&seen) ? SECOND_LOOK_SECONDS : WATCH_SCAN_SECONDS);
    }
}
