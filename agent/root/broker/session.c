#include "agent/root/broker/session.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/audit/ssh_key.h"
#include "agent/lib/designation.h"
#include "agent/lib/invocation.h"
#include "agent/lib/text.h"
#include "agent/root/broker/approvals_waiters.h"
#include "agent/root/broker/limits.h"
#include "agent/root/broker/redaction.h"
#include "agent/root/broker/variables.h"

static const char *field(const struct wire_message *request, enum wire_tag tag)
{
    const char *text = wire_get(request, tag);

    return text && *text ? text : NULL;
}

static int record_session(const struct connection *connection, enum audit_event event,
                          const char *unconfined)
{
    const struct wire_message *request =
        connection->peer.uid == 0 ? &connection->input : &(struct wire_message){0};
    const char *name = identity_name(connection->broker), *service = connection->service;
    const char *host = field(request, WIRE_RHOST);
    bool opening = event == AUDIT_SESSION_OPEN;
    const struct ssh_key key = ssh_key_describe(
        opening && streq(service, "sshd") ? field(request, WIRE_AUTHENTICATION) : NULL);

    return audit_record(
        event,
        AUDIT_FIELDS({"ACCOUNT", name}, {"SESSION", connection->session},
                     {"POLICY", connection->digest}, {"SERVICE", service}, {"RHOST", host},
                     {"RUSER", field(request, WIRE_RUSER)}, {"PID", TEXT_OF(connection->peer.pid)},
                     {"CONFINED", connection->view ? "yes" : "no"}, {"REASON", unconfined},
                     {"SSH_KEY", *key.fingerprint ? key.fingerprint : NULL},
                     {"SSH_KEY_ID", *key.identity ? key.identity : NULL},
                     {"LOGIN_USER", connection->login_user}, {"UNIT", connection->unit},
                     {"PROBE", connection->is_probe ? "yes" : NULL}),
        "%s: %s session %s%s%s%s", name, service, opening ? "opened" : "closed",
        host ? " from " : "", host ? host : "", unconfined ? ", unconfined" : "");
}

static void on_close(struct connection *connection)
{
    limits_count_kills(connection->broker);
    record_session(connection, AUDIT_SESSION_CLOSE, NULL);
}

static int record_open(struct admission *admission, const char *service)
{
    struct connection *connection = admission->connection;
    int result;

    connection->service = copy_text(service);
    result = record_session(connection, AUDIT_SESSION_OPEN, admission->unconfined);
    connection->on_session_end = result == 0 ? on_close : NULL;
    return connection_check_record(result, &admission->error);
}

int session_open(struct admission *admission, const char *service)
{
    int result = admission_new_id(admission, admission->connection->session);

    return result < 0 ? result : record_open(admission, service);
}

/* With these, and Paddock's login shell, it is the commands that wait for approval. */
static bool runs_the_shell(const struct connection *connection, const char *service)
{
    static const char *const services[] = {"sshd", "login",     "remote", "su",
                                           "su-l", "runuser-l", "sudo-i"};

    for (size_t i = 0; i < COUNT(services); i++)
        if (streq(service, services[i]))
            return designation_is_paddock_shell(connection->broker->account->entry.pw_shell);
    return false;
}

static int admit(struct admission *admission)
{
    struct connection *connection = admission->connection;
    const struct wire_message *request = &connection->input;
    const char *service = wire_get(request, WIRE_SERVICE);
    bool may_wait =
        service && request->header.type == WIRE_SESSION && !runs_the_shell(connection, service);
    int result = admission_judge(admission, may_wait ? 0 : START_ALLOWED);

    if (result < 0)
        return result;
    if (!service || wire_get(request, WIRE_CANNOT_JOIN))
        return text_fail(&admission->error, -EPERM,
                         "a designated account cannot use the PAM service \"%s\"; use ssh, su, "
                         "sudo, cron or at, or start the program through paddock-sh",
                         service ? service : "");
    if (may_wait && (admission->flags & START_ASK) && !(connection->verdict.asked & START_ALLOWED))
        result = approvals_require(admission, APPROVAL_SESSION, service);
    if (request->header.type == WIRE_ADMIT && streq(service, "sshd") &&
        account_password_has_expired(identity_name(connection->broker)))
        return text_fail(&admission->error, -EKEYEXPIRED,
                         "the account's password has expired, and cannot be changed in the "
                         "sandbox; root must reset it, with passwd or chage");
    if (result < 0 || (result = admission_place(admission, wire_get(request, WIRE_TERMINAL))) < 0)
        return result;
    /* sshd sends what a session hook says to stdout, so the account hook has to see this coming. */
    return request->header.type == WIRE_ADMIT
               ? connection_check_record(audit_check_sinks(), &admission->error)
               : 0;
}

static int confine(struct admission *admission, const char *const *environment,
                   struct wire_message *answer)
{
    struct connection *connection = admission->connection;
    CLEANUP(freep) char *directory = connection_directory_of(connection->process);
    CLEANUP(freep) const char **names = redaction_names(connection->broker, admission->flags);
    CLEANUP(freep) const char **secrets = invocation_secrets(names, environment);
    struct stat host_mounts;

    if (fstatat(connection->process, "ns/mnt", &host_mounts, 0) < 0)
        return text_fail(&admission->error, -errno, "cannot examine the calling process: %m");
    answer->header.type = WIRE_JOIN;
    wire_copy(answer, &connection->input, WIRE_TERMINAL);
    if (!wire_get(&connection->input, WIRE_FROM_HOME))
        wire_add(answer, WIRE_DIRECTORY, directory ? directory : "");
    connection->view = admission->view->id;
    return admission_join(admission, secrets, host_mounts.st_ino, answer);
}

static int open_session(struct admission *admission, struct wire_message *answer)
{
    struct connection *connection = admission->connection;
    CLEANUP(freep) const char **environment = wire_get_all(&connection->input, WIRE_VARIABLE);
    const char *service = wire_get(&connection->input, WIRE_SERVICE);
    int result = admission_new_id(admission, connection->session);

    if (result < 0)
        return result;
    /* The other services log the account itself in. */
    if (starts_with(service, "su") || starts_with(service, "runuser"))
        connection->login_user = account_login_name(connection->peer.pid);
    connection->is_probe = streq(service, "runuser") && connection_is_from_doctor(connection);
    variables_add_planned(answer, connection, admission->flags, !admission->unconfined,
                          environment);
    if (!admission->unconfined && (result = confine(admission, environment, answer)) < 0)
        return result;
    if (streq(service, "atd"))
        variables_add_job_prefix(answer);
    connection->leader = connection->peer.pid;
    return record_open(admission, service);
}

void session_handle(struct connection *connection)
{
    CLEANUP(admission_done) struct admission admission = {connection, session_handle};
    CLEANUP(wire_clear) struct wire_message answer = WIRE_MESSAGE(WIRE_DONE);
    bool opens = connection->input.header.type == WIRE_SESSION;
    int result = admit(&admission);

    if (result == 0 && opens)
        result = open_session(&admission, &answer);
    if (result == 0) {
        connection->on_close = opens ? connection_stay : NULL;
        connection_answer(connection, &answer);
    } else if (result != -EINPROGRESS) {
        admission_refuse(&admission);
    }
}
