/* paddock freeze and thaw. A freeze works without the daemon: nothing gets in while that is away.
 */
#include "agent/cli/ask.h"
#include "agent/cli/folder.h"
#include "agent/cli/incident/freezer.h"
#include "agent/cli/incident/processes.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"

#include <sys/stat.h>

static int record(enum audit_event event, const char *name, const char *reason)
{
    CLEANUP(freep) char *person = cli_person();

    return audit_record(
        event, AUDIT_FIELDS({"ACCOUNT", name}, {"LOGIN_USER", person}, {"REASON", reason}),
        "%s is %s by %s", name, event == AUDIT_FREEZE ? "frozen" : "thawed", person);
}

/* For a status it cuts a frozen account off at once. For `why` it first applies today's rules. */
static bool tell_broker(enum wire_type request, uid_t uid)
{
    json_auto_t *answer = cli_ask_quietly(request, uid), *ignored = json_array();

    return cli_ask_tasks(ignored, request, uid) == 0 && answer;
}

static int report(const struct cli_call *call, const char *name, bool changed, int count,
                  const char *done)
{
    if (call->json)
        return cli_print_json(
            json_pack("{ss sb si}", "account", name, "changed", changed, "processes", count));
    printf("%s is %s, with %d process%s.\n", name, done, count, count == 1 ? "" : "es");
    return CLI_EXIT_OK;
}

static int mark(const char *path)
{
    CLEANUP(closep) int folder = -1;
    int result;

    umask(022);
    if ((result = folder_make(PADDOCK_FROZEN_DIR, 0755)) < 0 ||
        (result = folder_put(path, "", 0600)) < 0)
        return result;
    folder = open(PADDOCK_FROZEN_DIR, O_RDONLY | O_CLOEXEC);
    return fsync(folder) < 0 ? -errno : 0;
}

/* Each step is tried whatever became of the others. The mark is empty, so it needs no free block.
 */
int cli_freeze(const struct cli_call *call)
{
    CLEANUP(account_freep) struct account *account = processes_find_account(call);
    CLEANUP(freep) char *path = NULL;
    int marked, count, status = CLI_EXIT_OK;
    bool changed;

    if (!account)
        return CLI_EXIT_FINDING;

    const char *name = account->entry.pw_name;
    uid_t uid = account->entry.pw_uid;

    path = text_format(PADDOCK_FROZEN_DIR "/%u", uid);
    changed = access(path, F_OK) < 0;
    marked = mark(path);
    count = freezer_pause(uid);
    if (changed && record(AUDIT_FREEZE, name, call->reason) < 0)
        cli_fail("warning: the freeze could not be written to the audit record");
    /* A command that the broker had let in before the mark has started by its answer. */
    if (!tell_broker(WIRE_STATUS, uid))
        cli_fail("warning: paddockd does not answer, so open connections are idle but not cut");
    if (count >= 0)
        count = freezer_pause(uid);
    if (marked < 0)
        status = cli_fail("%s is not barred: cannot write %s: %s", name, path, strerror(-marked));
    if (count < 0)
        status = cli_fail("not every process of %s is paused (%s; cgroup v2 is needed); \"paddock "
                          "stop\" ends them",
                          name, strerror(-count));
    return status != CLI_EXIT_OK ? status : report(call, name, changed, count, "frozen");
}

int cli_thaw(const struct cli_call *call)
{
    CLEANUP(account_freep) struct account *account = processes_find_account(call);
    CLEANUP(freep) char *path = NULL;
    bool changed;
    int count;

    if (!account)
        return CLI_EXIT_FINDING;

    const char *name = account->entry.pw_name;
    uid_t uid = account->entry.pw_uid;

    path = text_format(PADDOCK_FROZEN_DIR "/%u", uid);
    changed = account_is_frozen(uid);
    if (!tell_broker(WIRE_STATUS, uid))
        return cli_fail(
            "%s stays frozen: paddockd does not answer, and must first apply today's policy", name);
    if (changed && record(AUDIT_THAW, name, call->reason) < 0)
        return cli_fail("%s stays frozen: the audit record cannot be written", name);
    if (unlink(path) < 0 && errno != ENOENT)
        return cli_fail("%s stays frozen: cannot remove %s: %s", name, path, strerror(errno));
    if (!tell_broker(WIRE_WHY, uid) && mark(path) == 0)
        return cli_fail("%s stays frozen: paddockd has not applied today's policy", name);
    if ((count = freezer_resume(uid)) < 0)
        return cli_fail("not every process of %s runs again: %s", name, strerror(-count));
    return report(call, name, changed, count, changed ? "thawed" : "not frozen");
}
