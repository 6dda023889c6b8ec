#include "agent/lib/audit/audit.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/root/broker/owner.h"
#include "agent/root/daemon/daemon.h"

#include <fcntl.h>
#include <limits.h>

#define FOLD_US 1000000

struct tally {
    struct tally *next;
    uid_t uid;
    unsigned count;
    char reason[128];
};

static struct tally *tallies;

/* The name is the one that the broker has noted, as a look-up could hold up every account. */
static void record(uid_t uid, unsigned count, const char *reason)
{
    char path[64], name[LOGIN_NAME_MAX];

    snprintf(path, sizeof(path), PADDOCK_STATE_DIR "/%u/" BROKER_OWNER_FILE, uid);
    if (process_read(AT_FDCWD, path, name, sizeof(name)) <= 0)
        snprintf(name, sizeof(name), "%u", uid);
    name[strcspn(name, "\n")] = '\0';
    audit_record(AUDIT_REFUSED,
                 AUDIT_FIELDS({"ACCOUNT", name}, {"REASON", reason}, {"COUNT", TEXT_OF(count)}),
                 "%s: refused %u request%s: %s", name, count, count == 1 ? "" : "s", reason);
}

void refusals_flush(void)
{
    while (tallies) {
        struct tally *tally = tallies;

        tallies = tally->next;
        record(tally->uid, tally->count, tally->reason);
        free(tally);
    }
}

static int on_timer(sd_event_source *source, uint64_t now, void *data)
{
    refusals_flush();
    return 0;
}

void refusals_add(sd_event *event, uid_t uid, const char *reason)
{
    struct tally *tally = tallies;
    bool is_first = !tallies;

    while (tally && tally->uid != uid)
        tally = tally->next;
    if (!tally) {
        tally = allocate(1, sizeof(*tally));
        *tally = (struct tally){tallies, uid};
        tallies = tally;
    }
    tally->count++;
    snprintf(tally->reason, sizeof(tally->reason), "%s", reason);
    if (is_first &&
        sd_event_add_time_relative(event, NULL, CLOCK_MONOTONIC, FOLD_US, 0, on_timer, NULL) < 0)
        refusals_flush();
}
