#include "agent/cli/audit/ocsf.h"

#include "agent/cli/audit/ocsf_draft.h"
#include "agent/cli/audit/unconfined.h"
#include "agent/lib/reader/reader.h"
#include "agent/lib/text.h"

#include <limits.h>

#define OCSF_VERSION "1.8.0"
#define OTHER 99 /* in every enum of the schema; the caption is then the source's own word */

enum severity {
    INFORMATIONAL = 1,
    LOW,
    MEDIUM,
    HIGH,
};

static bool has_value(const struct draft *draft, const char *field, const char *value)
{
    return streq(draft_field(draft, field), value);
}

static void set_outcome(struct draft *draft, bool success)
{
    draft_set_enum(draft, "status", success ? 1 : 2, success ? "Success" : "Failure");
}

static void set_verdict(struct draft *draft, bool allowed)
{
    draft_set_enum(draft, "action", allowed ? 1 : 2, allowed ? "Allowed" : "Denied");
    draft_set_enum(draft, "disposition", allowed ? 1 : 2, allowed ? "Allowed" : "Blocked");
}

static bool move_actor(struct draft *draft)
{
    draft_move_text(draft, "SESSION", "actor.session.uid");
    return draft_move_text(draft, "ACCOUNT", "actor.user.name");
}

/* Each of these fills in one class, and gives false if the record lacks what the class requires. */

static bool fill_base(struct draft *draft)
{
    move_actor(draft);
    return true;
}

static bool fill_authentication(struct draft *draft)
{
    bool refused = has_value(draft, "EVENT", "refused");

    set_outcome(draft, !refused);
    if (refused)
        set_verdict(draft, false);
    draft_move_text(draft, "SESSION", "session.uid");
    if (!draft_move_text(draft, "LOGIN_USER", "actor.user.name"))
        draft_move_text(draft, "RUSER", "actor.user.name");
    draft_move_number(draft, "PID", "logon_process.pid", INT_MAX);
    if (!draft_move_address(draft, "RHOST", "src_endpoint.ip"))
        draft_move_text(draft, "RHOST", "src_endpoint.hostname");
    return draft_move_text(draft, "ACCOUNT", "user.name") &&
           draft_move_text(draft, "SERVICE", "service.name");
}

static bool fill_process(struct draft *draft)
{
    bool has_pid = draft_move_number(draft, "PID", "process.pid", INT_MAX);
    const char *slash = strrchr(draft_field(draft, "EXE"), '/');

    draft_move_text(draft, "CWD", "process.working_directory");
    if (!has_value(draft, "EVENT", "exec")) {
        draft_move_text(draft, "COMMAND", "process.cmd_line");
        if (draft_move_number(draft, "STATUS", "exit_code", INT_MAX))
            set_outcome(draft, has_value(draft, "STATUS", "0"));
        return (draft_move_text(draft, "COMMAND_ID", "process.uid") || has_pid) &&
               move_actor(draft);
    }
    draft_set_enum(draft, "launch_type", 3, "Exec");
    draft_move_text(draft, "EXE", "process.path");
    draft_set_text(draft, "process.name", slash ? slash + 1 : "");
    draft_move_text(draft, "ARGV", "process.cmd_line");
    draft_move_number(draft, "PPID", "process.parent_process.pid", INT_MAX);
    return has_pid && move_actor(draft);
}

/* The sandbox has no address of its own, so the source is the host. */
static void fill_traffic(struct draft *draft)
{
    move_actor(draft);
    draft_set_text(draft, "src_endpoint.hostname", reader_text(draft->record, "_HOSTNAME"));
    draft_move_number(draft, "COUNT", "count", INT_MAX);
    if (draft_move_number(draft, "PID", "actor.process.pid", INT_MAX))
        draft_move_text(draft, "EXE", "actor.process.path");
    draft_move_text(draft, "RULE", "firewall_rule.name");
    if (has_value(draft, "EVENT", "credential"))
        draft_set_enum(draft, "action", 4, "Modified");
    else if (*draft_field(draft, "VERDICT"))
        set_verdict(draft, has_value(draft, "VERDICT", "allow"));
}

static bool fill_connection(struct draft *draft)
{
    fill_traffic(draft);
    draft_move_number(draft, "PORT", "dst_endpoint.port", UINT16_MAX);
    if (draft_move_text(draft, "CONNECTION_ID", "connection_info.uid"))
        draft_set_enum(draft, "connection_info.direction",
                       has_value(draft, "ROUTE", "published") ? 1 : 2,
                       has_value(draft, "ROUTE", "published") ? "Inbound" : "Outbound");
    if (draft_move_address(draft, "HOST", "dst_endpoint.ip"))
        return true;
    draft_move_address(draft, "ADDRESS", "dst_endpoint.ip");
    return draft_move_text(draft, "HOST", "dst_endpoint.hostname");
}

static bool fill_network(struct draft *draft)
{
    draft_move_number(draft, "BYTES_IN", "traffic.bytes_in", INT64_MAX);
    draft_move_number(draft, "BYTES_OUT", "traffic.bytes_out", INT64_MAX);
    return fill_connection(draft);
}

/* Its bytes are no `traffic`, since those of its connection include them. */
static bool fill_any_request(struct draft *draft)
{
    if (!draft_move_text(draft, "PATH", "http_request.url.path"))
        draft_set_text(draft, "http_request.url.path", "/**");
    draft_move_number(draft, "BYTES_OUT", "http_request.body_length", INT_MAX);
    draft_move_number(draft, "STATUS", "http_response.code", INT_MAX);
    return fill_connection(draft);
}

/* Only for the methods that the schema lists. */
static bool fill_request(struct draft *draft)
{
    return draft_move_text(draft, "METHOD", "http_request.http_method") && fill_any_request(draft);
}

static bool fill_push(struct draft *draft)
{
    draft_set_text(draft, "http_request.http_method", "POST");
    draft_set_text(draft, "http_request.url.path",
                   strchrnul(draft_field(draft, "REPOSITORY"), '/'));
    return fill_connection(draft);
}

static bool fill_dns(struct draft *draft)
{
    fill_traffic(draft);
    return draft_move_text(draft, "HOST", "query.hostname") &&
           json_object_get(draft->event, "src_endpoint");
}

/* A record does not say whether its path is a folder that stands for many files. */
static bool fill_file(struct draft *draft)
{
    const char *slash = strrchr(draft_field(draft, "PATH"), '/');

    if (has_value(draft, "ACTION", "denied"))
        set_verdict(draft, false);
    draft_move_number(draft, "PID", "actor.process.pid", INT_MAX);
    draft_move_number(draft, "COUNT", "count", INT_MAX);
    draft_set_text(draft, "file.name", slash ? slash + 1 : "");
    draft_set_enum(draft, "file.type", 0, "Unknown");
    return slash && slash[1] && draft_move_text(draft, "PATH", "file.path") && move_actor(draft);
}

/* A change that failed half-way has a reason. */
static bool fill_account(struct draft *draft)
{
    set_outcome(draft, !*draft_field(draft, "REASON"));
    draft_move_text(draft, "RUSER", "actor.user.name");
    return draft_move_text(draft, "ACCOUNT", "user.name");
}

static bool fill_response(struct draft *draft)
{
    draft_move_text(draft, "LOGIN_USER", "actor.user.name");
    return draft_move_text(draft, "ACCOUNT", "user.name");
}

static bool fill_policy(struct draft *draft)
{
    bool managed = has_value(draft, "EVENT", "policy-loaded") || has_value(draft, "EVENT", "apply");

    move_actor(draft);
    draft_move_text(draft, "LOGIN_USER", "actor.user.name");
    set_outcome(draft, !has_value(draft, "EVENT", "setting-ignored"));
    draft_set_enum(draft, "entity.type", 5, "Policy");
    draft_set_text(draft, "entity.name", managed ? "managed policy" : "effective settings");
    draft_move_text(draft, "POLICY", "entity.uid");
    return true;
}

static bool fill_credential(struct draft *draft)
{
    move_actor(draft);
    draft_set_enum(draft, "entity.type", OTHER, "Credential");
    return draft_move_text(draft, "CREDENTIAL", "entity.name");
}

static bool fill_approval(struct draft *draft)
{
    move_actor(draft);
    draft_set_enum(draft, "entity.type", OTHER, "Approval");
    draft_move_text(draft, "KIND", "entity.name");
    if (has_value(draft, "VERDICT", "approved") || has_value(draft, "VERDICT", "denied") ||
        has_value(draft, "VERDICT", "timeout"))
        set_verdict(draft, has_value(draft, "VERDICT", "approved"));
    return draft_move_text(draft, "APPROVAL_ID", "entity.uid");
}

static bool fill_task(struct draft *draft)
{
    draft_set_enum(draft, "entity.type", OTHER, "Task");
    if (!draft_move_text(draft, "LOGIN_USER", "actor.user.name"))
        move_actor(draft);
    return draft_move_text(draft, "TASK", "entity.name");
}

static bool fill_lifecycle(struct draft *draft)
{
    draft_set_text(draft, "app.name", "paddockd");
    draft_move_text(draft, "VERSION", "app.version");
    return true;
}

static bool fill_finding(struct draft *draft)
{
    move_actor(draft);
    if (has_value(draft, "EVENT", "refused"))
        set_verdict(draft, false);
    draft_set_text(draft, "finding_info.title", draft_field(draft, "EVENT"));
    draft_set_text(draft, "finding_info.uid",
                   reader_text(json_object_get(draft->event, "metadata"), "uid"));
    return *draft_field(draft, "EVENT");
}

static const struct class
{
    int uid;
    const char *name;
} base = {0, "Base Event"}, file = {1001, "File System Activity"},
  process = {1007, "Process Activity"}, finding = {2004, "Detection Finding"},
  account = {3001, "Account Change"}, authentication = {3002, "Authentication"},
  entity = {3004, "Entity Management"}, network = {4001, "Network Activity"},
  http = {4002, "HTTP Activity"}, dns = {4003, "DNS Activity"},
  lifecycle = {6002, "Application Lifecycle"}, error = {6008, "Application Error"};

/* By the thousands of a class's number. */
static const char *const categories[] = {
    [0] = "Uncategorized",    [1] = "System Activity",
    [2] = "Findings",         [3] = "Identity & Access Management",
    [4] = "Network Activity", [6] = "Application Activity",
};

/* The first row that fits a record, and that can be filled in from it, counts. */
static const struct mapping {
    const char *event;
    const struct class *class;
    bool (*fill)(struct draft *draft);
    const char *activity_name;
    int activity;
    enum severity severity;
    const char *field, *value; /* if not NULL, the row is for records with this value */
} mappings[] = {
    {"session-open", &authentication, fill_authentication, "Logon", 1, INFORMATIONAL},
    {"session-close", &authentication, fill_authentication, "Logoff", 2, INFORMATIONAL},
    {"refused", &authentication, fill_authentication, "Logon", 1, MEDIUM},
    {"refused", &finding, fill_finding, "Create", 1, MEDIUM},
    {"command", &process, fill_process, "Launch", 1, INFORMATIONAL},
    {"exec", &process, fill_process, "Launch", 1, INFORMATIONAL},
    {"exit", &process, fill_process, "Terminate", 2, INFORMATIONAL},
    {"egress", &dns, fill_dns, "Query", 1, INFORMATIONAL, "PORT", "0"},
    {"egress", &network, fill_network, "Refuse", 5, INFORMATIONAL, "VERDICT", "deny"},
    {"egress", &network, fill_network, "Open", 1, INFORMATIONAL},
    {"egress-close", &network, fill_network, "Close", 2, INFORMATIONAL},
    {"request", &http, fill_request, "Connect", 1, INFORMATIONAL, "METHOD", "CONNECT"},
    {"request", &http, fill_request, "Delete", 2, INFORMATIONAL, "METHOD", "DELETE"},
    {"request", &http, fill_request, "Get", 3, INFORMATIONAL, "METHOD", "GET"},
    {"request", &http, fill_request, "Head", 4, INFORMATIONAL, "METHOD", "HEAD"},
    {"request", &http, fill_request, "Options", 5, INFORMATIONAL, "METHOD", "OPTIONS"},
    {"request", &http, fill_request, "Post", 6, INFORMATIONAL, "METHOD", "POST"},
    {"request", &http, fill_request, "Put", 7, INFORMATIONAL, "METHOD", "PUT"},
    {"request", &http, fill_request, "Trace", 8, INFORMATIONAL, "METHOD", "TRACE"},
    {"request", &http, fill_request, "Patch", 9, INFORMATIONAL, "METHOD", "PATCH"},
    {"request", &http, fill_any_request, "Other", OTHER, INFORMATIONAL},
    {"push", &http, fill_push, "Post", 6, INFORMATIONAL},
    {"file", &file, fill_file, "Update", 3, INFORMATIONAL, "ACTION", "write"},
    {"file", &file, fill_file, "Set Attributes", 6, INFORMATIONAL, "ACTION", "attributes"},
    {"file", &file, fill_file, "Delete", 4, INFORMATIONAL, "ACTION", "delete"},
    {"file", &file, fill_file, "Rename", 5, INFORMATIONAL, "ACTION", "rename"},
    {"file", &file, fill_file, "Open", 14, LOW, "ACTION", "denied"},
    {"file", &finding, fill_finding, "Create", 1, LOW},
    {"credential", &network, fill_network, "Traffic", 6, INFORMATIONAL},
    {"credential-changed", &entity, fill_credential, "Update", 3, LOW},
    {"approval", &entity, fill_approval, "Create", 1, LOW, "VERDICT", "asked"},
    {"approval", &entity, fill_approval, "Update", 3, LOW},
    {"task", &entity, fill_task, "Activate", 10, INFORMATIONAL, "ACTION", "start"},
    {"task", &entity, fill_task, "Deactivate", 11, INFORMATIONAL, "ACTION", "end"},
    {"task", &entity, fill_task, "Move", 5, LOW, "ACTION", "apply"},
    {"task", &entity, fill_task, "Delete", 4, LOW},
    {"settings", &entity, fill_policy, "Activate", 10, INFORMATIONAL},
    {"setting-ignored", &entity, fill_policy, "Update", 3, LOW},
    {"policy-loaded", &entity, fill_policy, "Activate", 10, LOW},
    {"apply", &entity, fill_policy, "Update", 3, LOW},
    {"policy-invalid", &error, fill_base, "General Error", 1, HIGH},
    {"enroll", &account, fill_account, "Attach Policy", 7, LOW},
    {"release", &account, fill_account, "Detach Policy", 8, LOW},
    {"freeze", &account, fill_response, "Lock", 9, MEDIUM},
    {"thaw", &account, fill_response, "Unlock", 12, LOW},
    {"stop", &account, fill_response, "Stop", OTHER, LOW},
    {"evidence", &account, fill_response, "Save Evidence", OTHER, LOW},
    {"daemon-start", &lifecycle, fill_lifecycle, "Start", 3, INFORMATIONAL},
    {"daemon-stop", &lifecycle, fill_lifecycle, "Stop", 4, INFORMATIONAL},
    {"heartbeat", &lifecycle, fill_lifecycle, "Heartbeat", OTHER, INFORMATIONAL},
    {"stray", &finding, fill_finding, "Create", 1, MEDIUM},
    {"killed", &finding, fill_finding, "Create", 1, MEDIUM},
    {"finding", &finding, fill_finding, "Create", 1, MEDIUM},
    {"unwatched", &finding, fill_finding, "Create", 1, MEDIUM},
};

static void set_class(struct draft *draft, const struct mapping *mapping)
{
    static const char *const severities[] = {NULL, "Informational", "Low", "Medium", "High"};
    const struct class *class = mapping->class;
    CLEANUP(freep)
    char *type = text_format("%s: %s", class->name,
                             mapping->activity == OTHER ? "Other" : mapping->activity_name);
    enum severity severity = mapping->severity;

    if (severity < MEDIUM && unconfined_is_finding(draft->record))
        severity = MEDIUM;
    if (severity < LOW && has_value(draft, "VERDICT", "deny"))
        severity = LOW;
    draft_set_number(draft, "category_uid", class->uid / 1000);
    draft_set_text(draft, "category_name", categories[class->uid / 1000]);
    draft_set_number(draft, "class_uid", class->uid);
    draft_set_text(draft, "class_name", class->name);
    draft_set_number(draft, "activity_id", mapping->activity);
    draft_set_text(draft, "activity_name", mapping->activity_name);
    draft_set_number(draft, "type_uid", class->uid * 100 + mapping->activity);
    draft_set_text(draft, "type_name", type);
    draft_set_enum(draft, "severity", (int)severity, severities[severity]);
}

/* A copy has the number of its original, but not its time. Only a record without one needs that. */
static void set_origin(struct draft *draft)
{
    const char *host = reader_text(draft->record, "_HOSTNAME");
    const char *boot = reader_text(draft->record, "_BOOT_ID"), *number = draft_field(draft, "SEQ");
    CLEANUP(freep)
    char *uid = text_format("%s:%s:%s%s", host, boot, *number ? "" : "@",
                            *number ? number : reader_text(draft->record, "__REALTIME_TIMESTAMP"));

    draft_set_number(draft, "time", (json_int_t)(reader_time(draft->record) / 1000));
    draft_set_text(draft, "message", reader_text(draft->record, "MESSAGE"));
    json_object_set_new(draft->event, "metadata",
                        json_pack("{ss s{ssssss} s[ss]}", "version", OCSF_VERSION, "product",
                                  "name", "Paddock", "vendor_name", "Paddock", "version",
                                  PADDOCK_VERSION, "profiles", "host", "security_control"));
    draft_set_text(draft, "metadata.uid", uid);
    draft_move_text(draft, "EVENT", "metadata.event_code");
    draft_move_number(draft, "SEQ", "metadata.sequence", INT_MAX);
    draft_set_enum(draft, "device.type", 0, "Unknown");
    draft_set_text(draft, "device.hostname", *host ? host : "unknown");
    draft_set_text(draft, "device.boot_uid", boot);
    draft_move_text(draft, "POLICY", "policy.uid");
    draft_move_text(draft, "REASON", "status_detail");
}

static json_t *try_mapping(json_t *record, const struct mapping *mapping)
{
    json_auto_t *event = NULL;
    struct draft draft;
    bool fits;

    draft_start(&draft, record);
    fits = !mapping->field || has_value(&draft, mapping->field, mapping->value);
    if (fits) {
        set_class(&draft, mapping);
        set_origin(&draft);
        fits = mapping->fill(&draft);
    }
    event = draft_finish(&draft);
    return fits ? json_incref(event) : NULL;
}

json_t *ocsf_event(json_t *record)
{
    const char *name = reader_text(record, "PADDOCK_EVENT");
    json_t *event;

    for (size_t i = 0; i < COUNT(mappings); i++)
        if (streq(name, mappings[i].event) && (event = try_mapping(record, &mappings[i])))
            return event;
    return try_mapping(record, &(struct mapping){name, &base, fill_base, *name ? name : "Other",
                                                 OTHER, INFORMATIONAL});
}
