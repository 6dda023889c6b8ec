#include "agent/root/broker/approvals.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/text.h"
#include "agent/root/broker/approvers.h"
#include "agent/root/broker/sandbox.h"

#include <sys/random.h>
#include <time.h>

#define WAITING_MAX 64
#define HOST_SECONDS (60 * 60)

static const char *const kind_names[] = {
    [APPROVAL_COMMAND] = "command",
    [APPROVAL_UNSANDBOXED] = "unsandboxed",
    [APPROVAL_SESSION] = "session",
    [APPROVAL_HOST] = "host",
};

/* First a question that waits. After a yes for some time, a grant. */
struct approval {
    TAILQ_ENTRY(approval) link;
    struct broker *broker;
    char id[24];
    enum approval_kind kind;
    char *subject;
    char *recorded;
    char *directory;
    char *granted_by;
    char session[SD_ID128_STRING_MAX];
    char digest[65];
    time_t asked;
    time_t ends;
    bool granted;
    sd_event_source *timer;
    void (*answered)(const char *refusal, uint64_t seconds, void *data);
    void *data;
};

struct approvals {
    TAILQ_HEAD(, approval) all;
};

int approvals_new(struct broker *broker)
{
    broker->approvals = malloc(sizeof(*broker->approvals));
    if (!broker->approvals)
        return -ENOMEM;
    TAILQ_INIT(&broker->approvals->all);
    return 0;
}

static void forget(struct approval *approval)
{
    TAILQ_REMOVE(&approval->broker->approvals->all, approval, link);
    if (TAILQ_EMPTY(&approval->broker->approvals->all))
        approvers_close(approval->broker);
    broker_review(approval->broker);
    sd_event_source_disable_unref(approval->timer);
    free(approval->subject);
    free(approval->recorded);
    free(approval->directory);
    free(approval->granted_by);
    free(approval);
}

void approvals_free(struct broker *broker)
{
    free(take_ptr(&broker->approvals));
}

static int record(const struct approval *approval, const char *verdict, const char *by, int seconds)
{
    const char *name = identity_name(approval->broker), *kind = kind_names[approval->kind];
    char duration[16];

    snprintf(duration, sizeof(duration), "%d", seconds);
    return audit_record(AUDIT_APPROVAL,
                        AUDIT_FIELDS({"ACCOUNT", name}, {"POLICY", approval->digest},
                                     {"SESSION", *approval->session ? approval->session : NULL},
                                     {"APPROVAL_ID", approval->id}, {"KIND", kind},
                                     {"SUBJECT", approval->recorded}, {"CWD", approval->directory},
                                     {"VERDICT", verdict}, {"DECIDED_BY", by},
                                     {"SECONDS", seconds > 0 ? duration : NULL}),
                        "%s: approval %s: %s%s%s: %s %.300s", name, approval->id, verdict,
                        by ? " by " : "", by ? by : "", kind, approval->recorded);
}

static void refuse(struct approval *approval, const char *verdict, const char *by, const char *why)
{
    char refusal[128];

    record(approval, verdict, by, 0);
    snprintf(refusal, sizeof(refusal), "approval request %s %s", approval->id, why);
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
    return broker_set_timer(approval->broker, &approval->timer, seconds * SECOND, on_timer,
                            approval);
}

void approvals_withdraw(struct approval *approval)
{
    if (!approval)
        return;
    record(approval, "withdrawn", NULL, 0);
    forget(approval);
}

void approvals_withdraw_all(struct broker *broker)
{
    struct approval *approval;

    while ((approval = TAILQ_FIRST(&broker->approvals->all)))
        if (approval->granted)
            on_timer(NULL, 0, approval);
        else
            refuse(approval, "withdrawn", NULL, "ended with the daemon; try again");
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

const char *approvals_id(const struct approval *approval)
{
    return approval->id;
}

static json_t *describe(const struct approval *approval)
{
    CLEANUP(freep) char *subject = text_escape(approval->subject);
    CLEANUP(freep) char *recorded = text_escape(approval->recorded);
    CLEANUP(freep) char *directory = approval->directory ? text_escape(approval->directory) : NULL;

    return json_pack("{s:s s:s s:s s:s s:s* s:I s:I s:s s:s*}", "id", approval->id, "account",
                     identity_name(approval->broker), "kind", kind_names[approval->kind], "subject",
                     subject, "cwd", directory, "asked", (json_int_t)approval->asked, "expires",
                     (json_int_t)approval->ends, "recorded", recorded, "grantedBy",
                     approval->granted_by);
}

int approvals_ask(struct broker *broker, const struct approval_question *question,
                  struct approval **approval, char **error)
{
    struct approval *asked;
    uint32_t random;
    int result = -ENOMEM;

    if (count(broker, false) >= WAITING_MAX)
        return text_fail(error, -EBUSY, "%d of the account's requests wait for approval already",
                         WAITING_MAX);
    if (getrandom(&random, sizeof(random), 0) < 0 || !(asked = malloc(sizeof(*asked))))
        return text_fail(error, -errno, "cannot ask for approval: %m");
    *asked = (struct approval){
        .broker = broker,
        .kind = question->kind,
        .subject = strdup(question->subject),
        .recorded = strdup(question->recorded ? question->recorded : question->subject),
        .directory = question->directory ? strdup(question->directory) : NULL,
        .asked = time(NULL),
        .answered = question->answered,
        .data = question->data};
    TAILQ_INSERT_TAIL(&broker->approvals->all, asked, link);
    snprintf(asked->id, sizeof(asked->id), "%u-%08x", broker->uid, random);
    snprintf(asked->session, sizeof(asked->session), "%s",
             question->session ? question->session : "");
    snprintf(asked->digest, sizeof(asked->digest), "%s", question->digest);
    if (!asked->subject || !asked->recorded || (question->directory && !asked->directory) ||
        (result = end_after(asked, approvals_timeout(broker))) < 0 ||
        (result = record(asked, "asked", NULL, 0)) < 0) {
        forget(asked);
        return text_fail(error, result, "cannot ask for approval: %s", strerror(-result));
    }
    approvers_listen(broker);
    approvers_tell(broker, describe(asked));
    *approval = asked;
    return 0;
}

/* The same words mean something else in another directory. */
bool approvals_is_granted(const struct broker *broker, const struct approval_question *question)
{
    const struct approval *grant;

    TAILQ_FOREACH (grant, &broker->approvals->all, link)
        if (grant->granted && grant->kind == question->kind &&
            streq(grant->subject, question->subject) &&
            streq(grant->directory ? grant->directory : "",
                  question->directory ? question->directory : ""))
            return true;
    return false;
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
        egress_grant(sandbox->egress, grant->subject, grant->id, seconds > 0 ? seconds : 0);
}

void approvals_follow_sandbox(struct broker *broker)
{
    const struct approval *approval;

    TAILQ_FOREACH (approval, &broker->approvals->all, link)
        tell_network(approval, approval->ends - time(NULL));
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
    approval->granted = true;
    approval->granted_by = text_escape(by);
    approval->answered(NULL, seconds, approval->data);
    if (seconds == 0 || end_after(approval, seconds) < 0)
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
        if (id && approval->granted == revokes && streq(approval->id, id))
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
