/* The PAM module's requests. A session lasts until its connection closes. */
#include "agent/lib/audit/audit.h"
#include "agent/lib/designation.h"
#include "agent/lib/invocation.h"
#include "agent/lib/text.h"
#include "agent/root/broker/approvals.h"
#include "agent/root/broker/redaction.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/broker/variables.h"

static const char *field(const struct wire_message *request, enum wire_tag tag)
{
    const char *text = wire_get(request, tag);

    return text && *text ? text : NULL;
}

static int record(const struct connection *connection, enum audit_event event,
                  const char *unconfined)
{
    const struct wire_message *request = &connection->input;
    const char *name = identity_name(connection->broker), *service = field(request, WIRE_SERVICE);
    const char *host = field(request, WIRE_RHOST);
    bool opening = event == AUDIT_SESSION_OPEN;
    char pid[16];

    snprintf(pid, sizeof(pid), "%d", connection->peer.pid);
    return audit_record(
        event,
        AUDIT_FIELDS({"ACCOUNT", name}, {"SESSION", connection->session},
                     {"POLICY", settings_digest(connection->settings)}, {"SERVICE", service},
                     {"RHOST", host}, {"RUSER", field(request, WIRE_RUSER)}, {"PID", pid},
                     {"CONFINED", connection->view < 0 ? "no" : "yes"}, {"REASON", unconfined}),
        "%s: %s session %s%s%s%s", name, service ? service : "a", opening ? "opened" : "closed",
        host ? " from " : "", host ? host : "", unconfined ? ", unconfined" : "");
}

static void on_close(struct connection *connection)
{
    record(connection, AUDIT_SESSION_CLOSE, NULL);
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
    int result = admission_read(admission, wire_get(request, WIRE_FROM_HOME) != NULL);

    if (result < 0)
        return result;
    if (!service || wire_get(request, WIRE_CANNOT_JOIN))
        return text_fail(&admission->error, -EPERM,
                         "a designated account cannot use the PAM service \"%s\"; use ssh, su, "
                         "sudo, cron or at, or start the program through paddock-sh",
                         service ? service : "");
    if (request->header.type == WIRE_SESSION && !runs_the_shell(connection, service) &&
        !settings_bool(admission->settings, KEY_AUTO_ALLOW_BASH_IF_SANDBOXED))
        result = approvals_require(admission, APPROVAL_SESSION, service);
    if (request->header.type == WIRE_ADMIT && streq(service, "sshd") &&
        account_password_has_expired(identity_name(connection->broker)))
        return text_fail(&admission->error, -EKEYEXPIRED,
                         "the account's password has expired, and cannot be changed in the "
                         "sandbox; root must reset it, with passwd or chage");
    admission->terminal = wire_get(request, WIRE_TERMINAL);
    if (result < 0 || (result = admission_place(admission)) < 0)
        return result;
    /* sshd sends what a session hook says to stdout, so the account hook has to see this coming. */
    if (request->header.type == WIRE_ADMIT &&
        (result = admission_check_record(admission, audit_check_sinks())) < 0)
        return result;
    return admission_record(admission);
}

static int confine(struct admission *admission, struct wire_message *answer)
{
    struct connection *connection = admission->connection;
    struct broker *broker = connection->broker;
    CLEANUP(freep) char *directory = admission_directory(connection->process);
    CLEANUP(freep) const char **environment = wire_get_all(&connection->input, WIRE_VARIABLE);
    CLEANUP(freep) const char **names = redaction_names(admission->settings);
    CLEANUP(freep)
    const char **secrets = environment && names ? invocation_secrets(names, environment) : NULL;
    struct stat host_mounts;
    int result;

    if (!secrets)
        return -ENOMEM;
    if (fstatat(connection->process, "ns/mnt", &host_mounts, 0) < 0)
        return text_fail(&admission->error, -errno, "cannot examine the calling process: %m");
    wire_add(answer, WIRE_TERMINAL, admission->terminal);
    answer->header.type = WIRE_JOIN;
    if (!wire_get(&connection->input, WIRE_FROM_HOME))
        wire_add(answer, WIRE_DIRECTORY, directory ? directory : "");
    if ((result = furnishings_add_masks(answer, broker->sandbox->egress, environment,
                                        &admission->error)) < 0 ||
        (result = sandbox_join(broker, admission->settings, &admission->view, connection->session,
                               secrets, host_mounts.st_ino, answer, &admission->error)) < 0)
        return result;
    return admission_hold_view(admission);
}

static int open_session(struct admission *admission, struct wire_message *answer)
{
    struct connection *connection = admission->connection;
    struct broker *broker = connection->broker;
    int result = admission_new_id(admission, connection->session);

    if (result < 0)
        return result;
    furnishings_add_variables(answer, broker->uid, admission->settings, !admission->unconfined);
    if (!admission->unconfined && (result = confine(admission, answer)) < 0)
        return result;
    if (streq(wire_get(&connection->input, WIRE_SERVICE), "atd"))
        variables_add_job_prefix(answer);
    connection->settings = settings_ref(admission->settings);
    connection->leader = connection->peer.pid;
    return admission_check_record(admission,
                                  record(connection, AUDIT_SESSION_OPEN, admission->unconfined));
}

void session_handle(struct connection *connection)
{
    CLEANUP(admission_done) struct admission admission = {.connection = connection};
    CLEANUP(wire_clear) struct wire_message answer = WIRE_MESSAGE(WIRE_DONE);
    bool opens = connection->input.header.type == WIRE_SESSION;
    int result = admit(&admission);

    if (result == 0 && opens)
        result = open_session(&admission, &answer);
    if (result == 0) {
        connection->on_close = opens ? on_close : NULL;
        connection_answer(connection, &answer);
    } else if (result != -EINPROGRESS) {
        admission_refuse(&admission);
    }
}
