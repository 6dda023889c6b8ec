/* paddock-watch: the daemon's child that makes the rounds; see watcher.h. */
#include "agent/inspect/scanner.h"
#include "agent/inspect/watcher.h"
#include "agent/lib/rate.h"
#include "agent/lib/watch.h"

#include <err.h>
#include <string.h>
#include <unistd.h>

#define SECOND_LOOK_SECONDS 1

int main(void)
{
    json_t *seen = NULL;
    uint64_t next_heartbeat = 0;
    struct confinement_ids user;
    int scanner, result;

    if (confinement_find_user(&user) < 0)
        errx(EXIT_FAILURE, CONFINEMENT_NO_USER);
    if ((scanner = scanner_start(user)) < 0)
        errx(EXIT_FAILURE, "cannot start its scanner: %s", strerror(-scanner));
    if ((result = confinement_enter_watcher()) < 0)
        errx(EXIT_FAILURE, "cannot confine itself: %s", strerror(-result));
    watcher_meet_accounts();
    for (;;) {
        if (clock_now(CLOCK_BOOTTIME) >= next_heartbeat) {
            watcher_heartbeat();
            next_heartbeat = clock_now(CLOCK_BOOTTIME) + WATCH_HEARTBEAT_SECONDS * SECOND;
        }
        bool has_suspects = watcher_scan(scanner, &seen);

        sleep(has_suspects ? SECOND_LOOK_SECONDS : WATCH_SCAN_SECONDS);
    }
}
