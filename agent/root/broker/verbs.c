#include "agent/root/broker/verbs.h"
#include "agent/lib/audit/audit.h"
#include "agent/lib/environment.h"
#include "agent/lib/stamp.h"
#include "agent/lib/supply.h"
#include "agent/lib/text.h"
#include "agent/root/broker/connection.h"
#include "agent/root/broker/eviction.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/mounts/files.h"
#include "agent/root/task/store.h"

#include <sys/fanotify.h>

#define RECORD_FIELDS_MAX 4

struct call {
    struct broker *broker;
    const struct wire_message *request;
    struct wire_message *answer;
    char **error;
};

static int serve_open(const struct call *call)
{
    struct broker *broker = call->broker;
    const struct view_table *views = broker->sandbox ? broker->sandbox->views : NULL;

    return files_open(&broker->identity, views ? views->stage.base_root : -1, &broker->policy.files,
                      call->request, call->answer);
}

static int serve_supply(const struct call *call)
{
    const struct wire_message *terms = &call->broker->policy.terms;
    const char *path = wire_get(call->request, FIELD_PATH);
    bool is_secret = path && wire_has(terms, POLICY_SECRET_FILE, path);

    if (!path || (!is_secret && !wire_has(terms, POLICY_PUBLIC_FILE, path)))
        return text_fail(call->error, -EPERM, "the managed policy does not name that file");
    if (call->request->header.type == ASK_STAMP) {
        const struct file_stamp stamp = file_stamp(path);
        CLEANUP(freep) char *text = stamp_text(&stamp, "");

        wire_add(call->answer, WIRE_TEXT, stamp.recent ? NULL : text);
        return 0;
    }
    return wire_give_fd(call->answer, supply_open(path, is_secret, call->error));
}

/* Root's groups are few. Such a one names files by handle, and so opens none. */
static int serve_marks(const struct call *call)
{
    int group =
        call->broker->jobs.has_marks
            ? -1
            : fanotify_init(FAN_REPORT_DFID_NAME | FAN_UNLIMITED_MARKS | FAN_NONBLOCK | FAN_CLOEXEC,
                            O_RDONLY);

    call->broker->jobs.has_marks = true;
    return group < 0 ? -EMFILE : wire_give_fd(call->answer, group);
}

static int serve_view(const struct call *call)
{
    struct view_table *views = call->broker->sandbox->views;
    int result = view_table_serve(views, call->request, call->answer, call->error);

    /* Looking at a path may have set off the automounter. */
    if (call->request->header.type == ASK_VIEW)
        follow_add_news(&views->follower, &call->broker->jobs.host_known, call->answer);
    return result;
}

static int serve_evict(const struct call *call)
{
    CLEANUP(operations_clear) struct operations lost = {0};
    const char *reason = wire_get(call->request, WIRE_TEXT);

    if (!reason || operations_read(call->request, &lost) < 0)
        return -EBADMSG;
    operations_sort(&lost);
    sandbox_evict(call->broker, wire_get_bits(call->request, FIELD_VIEW), reason,
                  wire_get(call->request, FIELD_FLAGS) ? &lost : NULL);
    return 0;
}

static int serve_network(const struct call *call)
{
    return egress_serve(call->broker->sandbox->egress, call->request, call->answer, call->error);
}

/* Only about settings and files, and only in the account's own name. */
static int serve_record(const struct call *call)
{
    static const char *const names[AUDIT_EVENT_COUNT][RECORD_FIELDS_MAX] = {
        [AUDIT_SETTINGS] = {"POLICY", "SETTINGS", "WEAKENED"},
        [AUDIT_SETTING_IGNORED] = {"POLICY", "KEY", "SOURCE", "REASON"},
        [AUDIT_CREDENTIAL_CHANGED] = {"CREDENTIAL", "REASON"},
        [AUDIT_FINDING] = {"PATH", "REASON"},
    };
    struct audit_field fields[RECORD_FIELDS_MAX + 2] = {{"ACCOUNT", identity_name(call->broker)}};
    CLEANUP(freep) const char **values = wire_get_all(call->request, WIRE_VARIABLE);
    uint64_t event = wire_get_bits(call->request, WIRE_NUMBER);
    const char *text = wire_get(call->request, WIRE_TEXT);

    if (event >= AUDIT_EVENT_COUNT || !names[event][0] || !text)
        return -EPERM;
    for (size_t i = 0; i < RECORD_FIELDS_MAX && names[event][i]; i++)
        fields[i + 1] =
            (struct audit_field){names[event][i], environment_get(values, names[event][i])};
    return connection_check_record(audit_record(event, fields, "%s%s", fields[0].value, text),
                                   call->error);
}

static int serve_inspector(const struct call *call)
{
    return wire_give_fd(call->answer, sandbox_open_questions(call->broker));
}

static int serve_task(const struct call *call)
{
    const struct task *task = call->broker->task;
    CLEANUP(freep) char *path = task ? task_path(call->broker, task->name, TASK_SETTINGS) : NULL;
    CLEANUP(closep) int settings = task ? open(path, O_RDONLY | O_CLOEXEC) : -1;

    if (!task || (settings < 0 && errno != ENOENT))
        return -EIO;
    wire_add_fd(call->answer, task->real_root);
    if (settings >= 0)
        wire_add_fd(call->answer, settings);
    return 0;
}

static const struct {
    enum plan_type type;
    bool needs_sandbox; /* the one that the job began with, and its views and network open */
    int (*serve)(const struct call *call);
} verbs[] = {
    {ASK_OPEN, false, serve_open},       {ASK_SUPPLY, false, serve_supply},
    {ASK_STAMP, false, serve_supply},    {ASK_RECORD, false, serve_record},
    {ASK_MARKS, false, serve_marks},     {ASK_VIEW, true, serve_view},
    {ASK_ADOPT, true, serve_view},       {ASK_DROP, true, serve_view},
    {ASK_RESERVE, true, serve_view},     {ASK_EVICT, true, serve_evict},
    {ASK_NETWORK, true, serve_network},  {ASK_STORE, true, serve_network},
    {ASK_LOAD, true, serve_network},     {ASK_INSPECTOR, true, serve_inspector},
    {ASK_TASK, false, serve_task},       {ASK_LAYER, true, serve_view},
    {ASK_CATCH_UP, true, serve_network}, {ASK_DENIALS, true, serve_network},
};

int verbs_serve(void *data, struct wire_message *request, struct wire_message *answer, char **error)
{
    struct broker *broker = data;
    bool has_sandbox = broker->sandbox && broker->sandbox->views &&
                       broker->jobs.sandbox_known == broker->sandbox_version;

    if (request->header.type == WIRE_NOTICE && wire_get_bits(request, WIRE_NUMBER) == JOB_MEND)
        broker_want(broker, WANT_MEND, 0);
    else if (request->header.type == WIRE_NOTICE)
        broker_want(broker, WANT_RECONCILE, SECOND / 100);
    for (size_t i = 0; i < COUNT(verbs) && helper_is_busy(&broker->jobs.helper); i++)
        if (verbs[i].type == request->header.type && (has_sandbox || !verbs[i].needs_sandbox))
            return verbs[i].serve(&(struct call){broker, request, answer, error});
    return -EOPNOTSUPP;
}
