#include "agent/lib/message.h"
#include "agent/lib/paths.h"
#include "agent/root/base/base.h"
#include "agent/root/daemon/daemon.h"
#include "agent/root/link/brokers.h"

#include <fcntl.h>

#define RESTART_DELAY_US 200000

void accounts_pass(void *event, uid_t uid, int connection)
{
    int result = brokers_pass(uid, NULL, connection, 0, -1);
    char reason[128];

    if (result == 0)
        return;
    snprintf(reason, sizeof(reason), "the daemon cannot serve this account now: %s",
             result == -EAGAIN ? "too many of its requests are waiting" : strerror(-result));
    refusals_add(event, uid, reason);
    fcntl(connection, F_SETFL, O_NONBLOCK);
    wire_send_text(connection, WIRE_REFUSED, reason);
}

/* Each entry of the folder begins with a uid, and counts if it has `needed` after it. */
static void resume(const char *folder, const char *needed)
{
    CLEANUP(closedirp) DIR *all = opendir(folder);

    for (const struct dirent *entry; all && (entry = readdir(all));) {
        uid_t uid = (uid_t)strtoul(entry->d_name, NULL, 10);
        char path[sizeof(entry->d_name) + 16];

        snprintf(path, sizeof(path), "%s%s", entry->d_name, needed);
        if (uid != 0 && faccessat(dirfd(all), path, F_OK, 0) == 0)
            brokers_start(uid, NULL);
    }
}

void accounts_resume(void)
{
    resume(PADDOCK_STATE_DIR, "/" BASE_LOCK_FILE);
    resume(PADDOCK_DATA_DIR "/" GRANTS_FOLDER, "");
    resume(PADDOCK_TASKS_DIR, "");
}

static int on_resume(sd_event_source *source, uint64_t now, void *data)
{
    accounts_resume();
    return 0;
}

void accounts_note_end(void *event, bool has_failed)
{
    if (has_failed)
        sd_event_add_time_relative(event, NULL, CLOCK_MONOTONIC, RESTART_DELAY_US, 1, on_resume,
                                   NULL);
}
