/* Only for the record and for running commands: each new command checks the files itself. */
#include "agent/lib/audit/audit.h"
#include "agent/lib/paths.h"
#include "agent/lib/plan_protocol.h"
#include "agent/root/daemon/daemon.h"
#include "agent/root/helper/policy_reader.h"
#include "agent/root/link/brokers.h"
#include "agent/root/loop.h"

/* An editor saves in several steps. */
#define SETTLE_US 30000
#define CHANGES \
    (IN_CLOSE_WRITE | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF)

static const char *const folders[] = {PADDOCK_POLICY_DIR, PADDOCK_POLICY_DIR "/policy.d",
                                      PADDOCK_POLICY_DIR "/" POLICY_TREE_LINK};

static struct {
    sd_event_source *watches[COUNT(folders)];
    sd_event_source *timer;
    struct policy_reader reader;
    char *last; /* the digest or the error that is on record */
} state;

/* If this fails, the next record only lacks its changes. */
static void keep(const char *text)
{
    CLEANUP(closep)
    int fd = open(RECORDED_POLICY_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (fd >= 0 && text)
        dprintf(fd, "%s", text);
}

static void record(void *unused, struct wire_message *lists, const char *fault)
{
    CLEANUP(wire_clear) struct wire_message terms = {0};
    const char *now = fault ? fault : wire_get(&state.reader.terms, FIELD_DIGEST);
    const char *person = wire_get(&state.reader.terms, POLICY_PERSON);

    wire_move(&terms, &state.reader.terms);
    if (!now || (state.last && streq(now, state.last) && !person))
        return;
    free(state.last);
    state.last = strdup(now);
    if (fault)
        audit_record(AUDIT_POLICY_INVALID, AUDIT_FIELDS({"REASON", now}),
                     "the policy is invalid, so new commands are refused: %s", now);
    else if (audit_record(AUDIT_POLICY_LOADED,
                          AUDIT_FIELDS({"POLICY", now}, {"LOGIN_USER", person},
                                       {"CHANGES", wire_get(&terms, POLICY_CHANGES)}),
                          "policy %.12s loaded", now) == 0)
        keep(wire_get(&terms, POLICY_TO_KEEP));
    brokers_tell_of_news();
    accounts_resume();
}

static int on_settled(sd_event_source *source, uint64_t now, void *data);

static int on_change(sd_event_source *source, const struct inotify_event *change, void *data)
{
    return state.timer ? 0
                       : loop_set_timer(sd_event_source_get_event(source), &state.timer, SETTLE_US,
                                        on_settled, NULL);
}

/* A folder may have been replaced. While the policy's is missing, it is watched for in /etc. */
static void renew_watches(sd_event *event)
{
    for (size_t i = 0; i < COUNT(folders); i++) {
        sd_event_source *renewed = NULL;

        if (sd_event_add_inotify(event, &renewed, folders[i], CHANGES, on_change, NULL) < 0 &&
            i == 0)
            sd_event_add_inotify(event, &renewed, "/etc", IN_CREATE | IN_MOVED_TO, on_change, NULL);
        sd_event_source_disable_unref(state.watches[i]);
        state.watches[i] = renewed;
    }
}

int policy_watch_start(sd_event *event)
{
    if (helper_is_busy(&state.reader.helper))
        return loop_set_timer(event, &state.timer, SETTLE_US, on_settled, NULL);
    state.timer = sd_event_source_disable_unref(state.timer);
    renew_watches(event);
    state.reader.done = record;
    policy_reader_start(&state.reader, event, NULL);
    return 0;
}

static int on_settled(sd_event_source *source, uint64_t now, void *data)
{
    return policy_watch_start(sd_event_source_get_event(source));
}
