#include "agent/root/broker/approvals.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/member.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/root/broker/approval.h"
#include "agent/root/broker/approvers.h"
#include "agent/root/broker/grants.h"

#include <sys/param.h>
#include <sys/random.h>
#include <sys/un.h>
#include <time.h>

#define WAITING_MAX 64
#define HOST_SECONDS (60 * 60)

static const char *const kind_names[] = {
    [APPROVAL_COMMAND] = "command", [APPROVAL_UNSANDBOXED] = "unsandboxed",
    [APPROVAL_SESSION] = "session", [APPROVAL_HOST] = "host",
    [APPROVAL_REQUEST] = "request", [APPROVAL_PUSH] = "push",
};

static void forget(struct approval *approval)
{
    TAILQ_REMOVE(&approval->broker->approvals->all, approval, link);
    if (approval->granted && !approval->broker->task)
        grants_save(approval->broker);
    if (TAILQ_EMPTY(&approval->broker->approvals->all))
        approvers_close(approval->broker);
    broker_wake(approval->broker);
    sd_event_source_disable_unref(approval->timer);
    for (size_t i = 0; i < APPROVAL_TEXTS; i++)
        free(approval->texts[i]);
    free(approval);
}

static int record(const struct approval *approval, const char *verdict, const char *by, int seconds)
{
    const char *name = identity_name(approval->broker), *kind = kind_names[approval->kind];

    if (approval->broker->task)
        return 0;
    return audit_record(
        AUDIT_APPROVAL,
        AUDIT_FIELDS({"ACCOUNT", name}, {"POLICY", approval->texts[APPROVAL_DIGEST]},
                     {"SESSION", approval->texts[APPROVAL_SESSION_ID]},
                     {"PORT", approval->texts[APPROVAL_PORT]},
                     {"EXE", approval->texts[APPROVAL_PROGRAM]},
                     {"APPROVAL_ID", approval->texts[APPROVAL_ID]}, {"KIND", kind},
                     {"SUBJECT", approval->texts[APPROVAL_RECORDED]},
                     {"CWD", approval->texts[APPROVAL_DIRECTORY]}, {"VERDICT", verdict},
                     {"TASK", approval->texts[APPROVAL_TASK]}, {"DECIDED_BY", by},
                     {"SECONDS", seconds > 0 ? TEXT_OF(seconds) : NULL}),
        "%s: approval %s: %s%s%s: %s %.300s", name, approval->texts[APPROVAL_ID], verdict,
        by ? " by " : "", by ? by : "", kind, approval->texts[APPROVAL_RECORDED]);
}

static void refuse(struct approval *approval, const char *verdict, const char *by, const char *why)
{
    char refusal[128];

    record(approval, verdict, by, 0);
    snprintf(refusal, sizeof(refusal), "approval request %s %s", approval->texts[APPROVAL_ID], why);
    approval->answered(refusal, 0, approval->data);
    forget(approval);
}

static int on_timer(sd_event_source *source, uint64_t now, void *data)
{
    struct approval *approval = data;

    if (approval->granted) {
        record(approval, "expired", NULL, 0);
        forget(approval);
    } else {
        refuse(approval, "timeout", NULL, "got no answer in time");
    }
    return 0;
}

static int end_after(struct approval *approval, int64_t seconds)
{
    approval->ends = time(NULL) + seconds;
    return loop_set_timer(approval->broker->event, &approval->timer, seconds * SECOND, on_timer,
                          approval);
}

static void load_grants(struct broker *broker)
{
    struct approval *grant;

    grants_load(broker);
    TAILQ_FOREACH (grant, &broker->approvals->all, link)
        if (!grant->timer && end_after(grant, MAX(grant->ends - time(NULL), 0)) < 0)
            abort();
}

void approvals_new(struct broker *broker)
{
    broker->approvals = allocate(1, sizeof(*broker->approvals));
    TAILQ_INIT(&broker->approvals->all);
    load_grants(broker);
    if (approvals_have_grants(broker))
        approvers_listen(broker);
}

void approvals_withdraw(struct approval *approval)
{
    if (!approval)
        return;
    record(approval, "withdrawn", NULL, 0);
    forget(approval);
}

void approvals_withdraw_all(struct broker *broker, bool saves_grants)
{
    struct approval *approval;

    while ((approval = TAILQ_FIRST(&broker->approvals->all)))
        if (!approval->granted) {
            refuse(approval, "withdrawn", NULL, "ended with the daemon; try again");
        } else if (saves_grants) {
            approval->granted = false; /* so that its file stays as it is */
            forget(approval);
        } else {
            on_timer(NULL, 0, approval);
        }
}

int approvals_timeout(const struct broker *broker)
{
    return wire_number(wire_get(&broker->policy.terms, POLICY_APPROVAL_TIMEOUT));
}

static size_t count(const struct broker *broker, bool granted)
{
    const struct approval *approval;
    size_t found = 0;

    TAILQ_FOREACH (approval, &broker->approvals->all, link)
        found += approval->granted == granted;
    return found;
}

bool approvals_have_grants(const struct broker *broker)
{
    return count(broker, true) > 0;
}

static json_t *describe(const struct approval *approval)
{
    static const char *const names[APPROVAL_TEXTS] = {
        "id",
        "subject",
        "recorded",
        "cwd",
        "wrapper",
        [APPROVAL_PROGRAM] = "program",
        [APPROVAL_TASK] = "task",
        "grantedBy",
    };
    json_t *report = json_pack("{s:s s:s s:I s:I}", "account", identity_name(approval->broker),
                               "kind", kind_names[approval->kind], "asked",
                               (json_int_t)approval->asked, "expires", (json_int_t)approval->ends);

    for (size_t i = 0; i < APPROVAL_TEXTS; i++)
        if (names[i])
            json_object_set_new(report, names[i], member_escaped(approval->texts[i]));
    if (approval->texts[APPROVAL_PORT])
        json_object_set_new(report, "port",
                            json_integer(wire_number(approval->texts[APPROVAL_PORT])));
    return report;
}

static int on_answer(sd_event_source *source, int fd, uint32_t events, void *data)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    struct approval *approval = data;
    bool is_yes =
        wire_receive(fd, &answer, WIRE_LENGTH_MAX) == 0 && answer.header.type == WIRE_DONE;
    const char *refusal = wire_get(&answer, WIRE_TEXT);
    int64_t seconds = (int64_t)wire_get_bits(&answer, WIRE_NUMBER);

    approval->answered(is_yes    ? NULL
                       : refusal ? refusal
                                 : "the approval request ended with the daemon; try again",
                       seconds, approval->data);
    if (!(approval->granted = seconds > 0 && end_after(approval, seconds) >= 0))
        forget(approval);
    return 0;
}

/* The account's broker has the one queue, and keeps the record. */
static int pass_on(struct approval *asked)
{
    CLEANUP(wire_clear) struct wire_message question = WIRE_MESSAGE(WIRE_ASK);
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    static const struct sockaddr_un address = {AF_UNIX, PADDOCK_SOCKET};
    CLEANUP(list_clear) struct list items = {0};
    int result;

    approval_write(asked, &items);
    question.header.account = asked->broker->uid;
    wire_add_all(&question, WIRE_ARGUMENT, (const char *const *)items.items);
    if (connect(fd, (const void *)&address, sizeof(address)) < 0)
        return -errno;
    if ((result = wire_send(fd, &question)) < 0)
        return result;
    return loop_watch(asked->broker->event, &asked->timer, take_fd(&fd), EPOLLIN, on_answer, asked);
}

int approvals_queue(struct approval *asked, struct approval **approval, char **error)
{
    struct broker *broker = asked->broker;
    int result;

    if (count(broker, false) > WAITING_MAX) {
        forget(asked);
        return text_fail(error, -EBUSY, "%d of the account's requests wait for approval already",
                         WAITING_MAX);
    }
    if ((result = broker->task ? pass_on(asked) : end_after(asked, approvals_timeout(broker))) <
            0 ||
        (result = record(asked, "asked", NULL, 0)) < 0) {
        forget(asked);
        return text_fail(error, result, "cannot ask for approval: %m");
    }
    approvers_listen(broker);
    if (!broker->task)
        approvers_tell(broker, describe(asked));
    *approval = asked;
    return 0;
}

int approvals_ask(struct broker *broker, const struct approval_question *question,
                  struct approval **approval, char **error)
{
    struct approval *asked;
    uint32_t random;

    if (getrandom(&random, sizeof(random), 0) < 0)
        return text_fail(error, -errno, "cannot ask for approval: %m");
    asked = allocate(1, sizeof(*asked));
    *asked = (struct approval){
        .broker = broker,
        .kind = question->kind,
        .texts = {text_format("%u-%08x", broker->uid, random), copy_text(question->subject),
                  copy_text(question->recorded ? question->recorded : question->subject),
                  copy_text(question->directory), copy_text(question->wrapper),
                  question->port ? text_format("%u", question->port) : NULL,
                  copy_text(question->program),
                  question->session && *question->session ? copy_text(question->session) : NULL,
                  copy_text(question->digest), broker->task ? copy_text(broker->task->name) : NULL},
        .asked = time(NULL),
        .answered = question->answered,
        .data = question->data};
    TAILQ_INSERT_TAIL(&broker->approvals->all, asked, link);
    return approvals_queue(asked, approval, error);
}

/* The same words mean something else in another directory. */
bool approvals_is_granted(const struct broker *broker, const struct approval_question *question)
{
    const struct approval *grant;

    TAILQ_FOREACH (grant, &broker->approvals->all, link)
        if (grant->granted && grant->kind == question->kind &&
            streq(grant->texts[APPROVAL_SUBJECT], question->subject) &&
            streq(grant->texts[APPROVAL_DIRECTORY] ? grant->texts[APPROVAL_DIRECTORY] : "",
                  question->directory ? question->directory : ""))
            return true;
    return false;
}

void approvals_tell_commands(const struct approval *approval)
{
    static const char *const beginnings[APPROVAL_KINDS] = {[APPROVAL_HOST] = "a connection to",
                                                           [APPROVAL_REQUEST] = "the request",
                                                           [APPROVAL_PUSH] = "a push to"};
    CLEANUP(freep)
    char *notice =
        text_format("%s %.300s waits for an administrator to run \"paddock approve %s\"",
                    beginnings[approval->kind] ? beginnings[approval->kind] : "the command",
                    approval->texts[APPROVAL_RECORDED], approval->texts[APPROVAL_ID]);
    struct connection *connection;

    LIST_FOREACH (connection, &approval->broker->connections, link)
        if (connection->command && connection->view && connection->output.header.type == 0)
            connection_notice(connection, notice, 0);
}

void approvals_list(struct connection *connection)
{
    const struct approval *approval;
    json_t *list = json_array();

    TAILQ_FOREACH (approval, &connection->broker->approvals->all, link)
        if (approval->granted == (connection->input.header.type == WIRE_GRANTS))
            json_array_append_new(list, describe(approval));
    connection_report(connection, list);
}

/* Root's login id lasts through sudo and su, so it names the person. */
static char *find_decider(const struct connection *connection)
{
    const struct passwd *user = connection->is_approver ? getpwuid(connection->peer.uid) : NULL;

    return user ? copy_text(user->pw_name) : account_person(connection->peer.pid);
}

static void tell_network(const struct approval *grant, time_t seconds)
{
    const struct sandbox *sandbox = grant->broker->sandbox;

    if (grant->granted && grant->kind == APPROVAL_HOST && sandbox && sandbox->egress)
        egress_grant(sandbox->egress, grant->texts[APPROVAL_SUBJECT], grant->texts[APPROVAL_ID],
                     seconds > 0 ? seconds : 0);
}

void approvals_follow_sandbox(struct broker *broker)
{
    const struct approval *approval;

    TAILQ_FOREACH (approval, &broker->approvals->all, link)
        tell_network(approval, approval->ends - time(NULL));
}

/* A host stays open if a later entry has the same grant. */
void approvals_reload(struct broker *broker)
{
    size_t n_old = count(broker, true);

    load_grants(broker);
    for (struct approval *next = TAILQ_FIRST(&broker->approvals->all), *at;
         n_old > 0 && (at = next);) {
        const struct approval *same = next = TAILQ_NEXT(at, link);

        while (same && !streq(same->texts[APPROVAL_ID], at->texts[APPROVAL_ID]))
            same = TAILQ_NEXT(same, link);
        if (!same)
            tell_network(at, 0);
        n_old -= at->granted;
        if (at->granted)
            forget(at);
    }
    approvals_follow_sandbox(broker);
}

static void revoke_grant(struct approval *approval, const char *by)
{
    record(approval, "revoked", by, 0);
    tell_network(approval, 0);
    forget(approval);
}

void approvals_revoke_hosts(struct broker *broker, const char *by)
{
    for (struct approval *next = TAILQ_FIRST(&broker->approvals->all), *at; (at = next);) {
        next = TAILQ_NEXT(at, link);
        if (at->granted && at->kind == APPROVAL_HOST)
            revoke_grant(at, by);
    }
}

static int grant(struct approval *approval, const char *by, int seconds)
{
    int result;

    if (seconds <= 0)
        seconds = approval->kind == APPROVAL_HOST ? HOST_SECONDS : 0;
    if ((result = record(approval, "approved", by, seconds)) < 0)
        return result;
    approval->texts[APPROVAL_GRANTED_BY] = copy_text(by);
    approval->answered(NULL, seconds, approval->data);
    approval->granted = seconds > 0 && end_after(approval, seconds) >= 0;
    if (approval->granted)
        grants_save(approval->broker);
    else
        forget(approval);
    return 0;
}

void approvals_decide(struct connection *connection)
{
    const char *id = wire_get(&connection->input, WIRE_ARGUMENT);
    CLEANUP(freep) char *by = find_decider(connection);
    bool revokes = connection->input.header.type == WIRE_REVOKE;
    struct approval *approval;
    json_t *report;

    TAILQ_FOREACH (approval, &connection->broker->approvals->all, link)
        if (id && approval->granted == revokes && streq(approval->texts[APPROVAL_ID], id))
            break;
    if (!approval) {
        connection_decline(connection,
                           revokes ? "no such approval stands; see \"paddock approvals --granted\""
                                   : "no such request is waiting; see \"paddock approvals\"");
        return;
    }
    report = describe(approval);
    if (revokes) {
        revoke_grant(approval, by);
    } else if (connection->input.header.type == WIRE_DENY) {
        refuse(approval, "denied", by, "was denied");
    } else if (grant(approval, by, wire_number(wire_get(&connection->input, WIRE_NUMBER))) < 0) {
        json_decref(report);
        connection_decline(connection, "cannot put the approval on record");
        return;
    }
    connection_report(connection, report);
}
