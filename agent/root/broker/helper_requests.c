/* Every request that a helper may make: who may make it, and what it needs. */
#include "agent/lib/audit/audit.h"
#include "agent/lib/environment.h"
#include "agent/lib/stamp.h"
#include "agent/lib/supply.h"
#include "agent/lib/text.h"
#include "agent/root/broker/admission.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/mounts/files.h"

#include <sys/fanotify.h>

#define RECORD_FIELDS_MAX 4

struct call {
    struct broker *broker;
    struct helper *helper;
    const struct wire_message *request;
    struct wire_message *answer;
    char **error;
};

/* The resolver is what makes the ceiling. */
static int serve_open(const struct call *call)
{
    const struct broker *broker = call->broker;
    const struct view_table *views = broker->sandbox ? broker->sandbox->views : NULL;

    return files_open(&broker->identity, views ? views->stage.base_root : -1,
                      call->helper == &broker->planner ? &broker->policy.files : NULL,
                      call->request, call->answer);
}

static int serve_supply(const struct call *call)
{
    const struct wire_message *terms = &call->broker->policy.terms;
    const char *path = wire_get(call->request, FIELD_PATH);
    bool is_secret = path && wire_has(terms, POLICY_SECRET_FILE, path);
    CLEANUP(closep) int fd = -1;

    if (!path || (!is_secret && !wire_has(terms, POLICY_PUBLIC_FILE, path)))
        return text_fail(call->error, -EPERM, "the managed policy does not name that file");
    if (call->request->header.type == ASK_STAMP) {
        const struct file_stamp stamp = file_stamp(path);
        CLEANUP(freep) char *text = stamp_text(&stamp, "");

        wire_add(call->answer, WIRE_TEXT, stamp.recent ? NULL : text);
        return 0;
    }
    if ((fd = supply_open(path, is_secret, call->error)) < 0)
        return fd;
    wire_add_fd(call->answer, fd);
    return 0;
}

/* Root's groups are few. Such a one names files by handle, and so opens none. */
static int serve_marks(const struct call *call)
{
    CLEANUP(closep)
    int group =
        call->helper->has_marks
            ? -1
            : fanotify_init(FAN_REPORT_DFID_NAME | FAN_UNLIMITED_MARKS | FAN_NONBLOCK | FAN_CLOEXEC,
                            O_RDONLY);

    call->helper->has_marks = true;
    if (group >= 0)
        wire_add_fd(call->answer, group);
    return group < 0 ? -EMFILE : 0;
}

static int serve_view(const struct call *call)
{
    struct view_table *views = call->broker->sandbox->views;
    int result = view_table_serve(views, call->request, call->answer, call->error);

    /* Looking at a path may have set off the automounter. */
    if (call->request->header.type == ASK_VIEW)
        follow_add_news(&views->follower, &call->helper->host_known, call->answer);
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
    return admission_check_record(audit_record(event, fields, "%s%s", fields[0].value, text),
                                  call->error);
}

enum need {
    NEED_NOTHING,
    NEED_PLANNER,
    NEED_SANDBOX, /* the planner, and open views and network */
};

static const struct {
    enum plan_type type;
    enum need need;
    int (*serve)(const struct call *call);
} requests[] = {
    {ASK_OPEN, NEED_NOTHING, serve_open},     {ASK_SUPPLY, NEED_PLANNER, serve_supply},
    {ASK_STAMP, NEED_PLANNER, serve_supply},  {ASK_RECORD, NEED_PLANNER, serve_record},
    {ASK_VIEW, NEED_SANDBOX, serve_view},     {ASK_ADOPT, NEED_SANDBOX, serve_view},
    {ASK_DROP, NEED_SANDBOX, serve_view},     {ASK_RESERVE, NEED_SANDBOX, serve_view},
    {ASK_EVICT, NEED_SANDBOX, serve_evict},   {ASK_NETWORK, NEED_SANDBOX, serve_network},
    {ASK_STORE, NEED_SANDBOX, serve_network}, {ASK_LOAD, NEED_SANDBOX, serve_network},
    {ASK_MARKS, NEED_NOTHING, serve_marks},
};

int helper_serve(struct broker *broker, struct helper *helper, const struct wire_message *request,
                 struct wire_message *answer, char **error)
{
    enum need met = helper != &broker->planner                  ? NEED_NOTHING
                    : broker->sandbox && broker->sandbox->views ? NEED_SANDBOX
                                                                : NEED_PLANNER;

    for (size_t i = 0; i < COUNT(requests); i++)
        if (requests[i].type == request->header.type && requests[i].need <= met)
            return requests[i].serve(&(struct call){broker, helper, request, answer, error});
    return -EOPNOTSUPP;
}
