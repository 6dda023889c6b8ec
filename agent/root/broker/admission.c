#include "agent/root/broker/admission.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/root/base/census.h"
#include "agent/root/broker/file_marks.h"
#include "agent/root/broker/jobs.h"
#include "agent/root/broker/limits.h"
#include "agent/root/broker/policy.h"
#include "agent/root/broker/redaction.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/broker/variables.h"
#include "agent/root/hold/recorder.h"
#include "agent/root/task/life.h"

#include <fcntl.h>
#include <limits.h>

void admission_done(struct admission *admission)
{
    free(admission->inner);
    free(admission->unconfined);
    free(admission->error);
}

/* A unit's SupplementaryGroups= give a command groups that the account's entry lacks. */
static void note_groups(const struct connection *connection)
{
    socklen_t size = NGROUPS_MAX * sizeof(gid_t);
    CLEANUP(freep) gid_t *gids = must(malloc(size));

    gid_set_add(&connection->broker->groups, connection->peer.gid);
    if (getsockopt(connection->fd, SOL_SOCKET, SO_PEERGROUPS, gids, &size) == 0)
        for (size_t i = 0; i < size / sizeof(gid_t); i++)
            gid_set_add(&connection->broker->groups, gids[i]);
}

/* The id may have passed to another process. One of the same account will do as well. */
static int open_caller(struct admission *admission)
{
    struct connection *connection = admission->connection;
    char status[1024];
    const char *ids;

    connection->process = process_open(connection->peer.pid);
    if (connection->process < 0)
        return text_fail(&admission->error, -errno, "cannot examine the calling process: %m");
    if (connection->peer.uid == 0)
        return 0;
    if (process_read(connection->process, "status", status, sizeof(status)) < 0 ||
        !(ids = strstr(status, "\nUid:\t")) || !(ids = strchr(ids + strlen("\nUid:\t"), '\t')) ||
        strtoul(ids, NULL, 10) != connection->peer.uid)
        return text_fail(&admission->error, -ESRCH, "the calling process is gone");
    note_groups(connection);
    return 0;
}

static bool is_home(const struct broker *broker, const char *directory)
{
    return directory && (streq(directory, broker->account->entry.pw_dir) ||
                         (broker->real_home && streq(directory, broker->real_home)));
}

static int wait_for_turn(struct admission *admission)
{
    connection_park(admission->connection, admission->step);
    return -EINPROGRESS;
}

/* The session process gets no value of a variable that the policy denies. */
static int ask(struct admission *admission, unsigned flags)
{
    static const char copied[] = {WIRE_ARGUMENT, WIRE_FROM_HOME, WIRE_TERMINAL, WIRE_UNSANDBOXED};
    CLEANUP(wire_clear) struct wire_message job = WIRE_MESSAGE(JOB_START);
    struct connection *connection = admission->connection;
    enum wire_type type = connection->input.header.type;
    struct broker *broker = connection->broker;
    int result;

    if (broker_is_occupied(broker))
        return wait_for_turn(admission);
    if ((flags & START_READY) &&
        ((result = sandbox_open(broker, &admission->error)) < 0 ||
         (result = view_table_follow(broker->sandbox->views, &admission->error)) < 0))
        return result;
    if (flags & START_READY)
        sandbox_note_use(broker);
    wire_add_bits(&job, FIELD_FLAGS, connection->verdict.asked = flags);
    wire_add_number(&job, WIRE_NUMBER, type);
    wire_add(&job, WIRE_DIRECTORY, connection->directory);
    if (admission->inside && (type == WIRE_COMMAND || type == WIRE_EXEC)) {
        wire_add_number(&job, FIELD_CALLER, connection->peer.pid);
        wire_add(&job, FIELD_CALLER, connection->id);
    }
    for (size_t i = 0; i < COUNT(copied); i++)
        wire_copy(&job, &connection->input, copied[i]);
    WIRE_EACH (entry, &connection->input, WIRE_VARIABLE)
        if (!variables_is_denied(broker, entry))
            wire_add(&job, WIRE_VARIABLE, entry);
    wire_clear(&connection->verdict.message);
    jobs_give(broker, &job, connection);
    return wait_for_turn(admission);
}

static bool take_verdict(struct connection *connection)
{
    struct verdict *verdict = &connection->verdict;
    CLEANUP(freep) char *error = NULL;
    int result = jobs_take(connection->broker, connection, &verdict->message, &error);
    const char *text;

    if (result == -EINPROGRESS)
        return false;
    verdict->result = result;
    free(verdict->error);
    verdict->error = take_ptr(&error);
    text = wire_get(&verdict->message, FIELD_DIGEST);
    snprintf(connection->digest, sizeof(connection->digest), "%s", text ? text : "");
    if (!*connection->session && wire_get(&verdict->message, FIELD_SESSION) &&
        (verdict->asked & START_READY) && connection->peer.uid != 0)
        snprintf(connection->session, sizeof(connection->session), "%s",
                 wire_get(&verdict->message, FIELD_SESSION));
    if (connection->may_move && (text = wire_get(&verdict->message, WIRE_DIRECTORY))) {
        free(connection->directory);
        connection->directory = copy_text(text);
        connection->moved = true;
    }
    connection->may_move = false;
    return true;
}

/* Once only, so that a request that waits for approval cannot move. */
static int find_caller(struct admission *admission)
{
    struct connection *connection = admission->connection;
    bool from_home = connection->peer.uid == 0 && wire_get(&connection->input, WIRE_FROM_HOME);
    int result = open_caller(admission);

    connection->directory =
        from_home || result < 0 ? NULL : connection_directory_of(connection->process);
    /* Only the shell moves. Under `sudo -u`, a session stays where it is. */
    connection->may_move = from_home || (connection->peer.uid != 0 &&
                                         is_home(connection->broker, connection->directory));
    return result;
}

int admission_judge(struct admission *admission, unsigned flags)
{
    struct connection *connection = admission->connection;
    struct broker *broker = connection->broker;
    struct stat view;
    int result;

    admission->verdict = &connection->verdict.message;
    admission->is_fresh =
        take_verdict(connection) && broker->jobs.sandbox_known == broker->sandbox_version;
    if (account_is_frozen(broker->uid))
        return text_fail(&admission->error, -EPERM,
                         "the account is frozen; an administrator can run \"paddock thaw %s\"",
                         identity_name(broker));
    if (connection->process < 0 && (result = find_caller(admission)) < 0)
        return result;
    admission->inside =
        broker->sandbox && census_includes(broker->sandbox->base, connection->process);
    if (admission->inside && fstatat(connection->process, "ns/mnt", &view, 0) == 0)
        admission->caller_view = view.st_ino;
    /* After a wait, the policy may be another or be forgotten. */
    if (!admission->is_fresh &&
        (result = policy_require(broker, connection->asked_at, &admission->error)) < 0) {
        if (result == -EINPROGRESS)
            jobs_prepare(broker);
        return result == -EINPROGRESS ? wait_for_turn(admission) : result;
    }
    if (broker->task && (result = task_admit(broker, &admission->error)) < 0)
        return result;
    if (admission->verdict->header.type == 0)
        return ask(admission, flags | (connection->verdict.asked & START_ALLOWED) |
                                  (connection->may_move ? START_MAY_MOVE : 0) |
                                  (sandbox_is_ready(broker) ? START_READY : 0));
    admission->flags = wire_get_bits(admission->verdict, FIELD_FLAGS) |
                       (broker->policy.flags & CEILING_AUTO_ALLOW ? 0 : START_ASK) |
                       (broker->policy.flags & CEILING_SCRUB ? START_SCRUB : 0);
    admission->error = copy_text(connection->verdict.error);
    return connection->verdict.result;
}

static int take_view(struct admission *admission, const char *terminal)
{
    const unsigned last = START_READY | START_ALLOWED;
    struct broker *broker = admission->connection->broker;
    int result = sandbox_prepare(broker, &admission->error);

    if (result < 0)
        return result == -EINPROGRESS ? wait_for_turn(admission) : result;
    if (!admission->is_fresh || broker->jobs.sandbox_known != broker->sandbox_version ||
        (!wire_get(admission->verdict, FIELD_VIEW) &&
         (admission->connection->verdict.asked & last) != last))
        return ask(admission, last);
    admission->view =
        view_table_find(broker->sandbox->views, wire_get_bits(admission->verdict, FIELD_VIEW));
    return view_table_hand_out(broker->sandbox->views, admission->view, terminal,
                               &admission->error);
}

/* The account can make a view fail, but not a base: only the base's failure may leave it out. */
int admission_place(struct admission *admission, const char *terminal)
{
    struct connection *connection = admission->connection;
    struct broker *broker = connection->broker;
    unsigned ceiling = broker->policy.flags | (broker->task ? CEILING_MUST_CONFINE : 0);
    CLEANUP(freep) char *warning = NULL;
    int result;

    if ((result = limits_enforce(connection, &admission->error)) < 0)
        return result == -EINPROGRESS ? wait_for_turn(admission) : result;
    connection->memory_kills = limits_count_kills(broker);
    if (!(ceiling & CEILING_ENABLED) && broker->task)
        return text_fail(&admission->error, -EPERM, "a task needs sandbox.enabled");
    if (!(ceiling & CEILING_ENABLED)) {
        admission->unconfined = copy_text("sandbox.enabled is false");
        return 0;
    }
    result = sandbox_require(broker,
                             (ceiling & CEILING_HOST_PROC) && (admission->flags & START_HOST_PROC),
                             jobs_prepare_command, &admission->error);
    if (result < 0 && (result == -EBUSY || !admission->error || (ceiling & CEILING_MUST_CONFINE)))
        return result;
    if (result == 0 || (admission->inside && broker->sandbox)) {
        free(take_ptr(&admission->error));
        return take_view(admission, terminal);
    }
    admission->unconfined = take_ptr(&admission->error);
    warning = text_format("warning: running unconfined, as sandbox.failIfUnavailable is false: %s",
                          admission->unconfined);
    if (connection->input.header.type != WIRE_ADMIT)
        connection_notice(connection, warning, 0);
    return 0;
}

static int add_recorder(struct admission *admission, const char *const *secrets, ino_t host_mounts,
                        struct wire_message *answer)
{
    const struct connection *connection = admission->connection;
    const struct broker *broker = connection->broker;
    CLEANUP(freep) const char **names = redaction_names(connection->broker, admission->flags);
    int fd = recorder_connect(&(struct recorder_join){
        .uid = broker->uid,
        .gid = broker->identity.gid,
        .account = identity_name(broker),
        .session = *connection->session ? connection->session : NULL,
        .policy = connection->digest,
        .denied = names,
        .secrets = secrets,
        .base = broker->sandbox->base->pidfd,
        .host_mounts = host_mounts,
        .service = host_mounts ? connection->peer.pid : 0,
        .command_id = host_mounts ? NULL : connection->id,
        .is_probe = connection->is_probe,
    });

    if (fd < 0)
        return text_fail(&admission->error, fd,
                         "cannot reach paddock-inspect, which writes exec records: %m");
    return wire_give_fd(answer, fd);
}

int admission_join(struct admission *admission, const char *const *secrets, ino_t host_mounts,
                   struct wire_message *answer)
{
    struct broker *broker = admission->connection->broker;
    struct sandbox *sandbox = broker->sandbox;
    unsigned held =
        FILTER_HOLD_EXEC | (broker->policy.flags & CEILING_LEARN ? FILTER_HOLD_FILES : 0);
    unsigned flags = view_add_terms(admission->view, answer) |
                     (broker->policy.flags & CEILING_AUDIT_EXEC ? held : 0);
    int *filter = &broker->filters[flags], result;

    if (*filter <= 0 && (*filter = filter_compile(flags)) < 0)
        return text_fail(&admission->error, *filter, "cannot compile the seccomp filter: %m");
    wire_add_fd(answer, sandbox->base->pidfd);
    wire_add_fd(answer, admission->view->namespace);
    wire_add_fd(answer, *filter);
    if ((flags & FILTER_HOLD_EXEC) &&
        (result = add_recorder(admission, secrets, host_mounts, answer)) < 0)
        return result;
    file_marks_follow(broker);
    /* Landlock's rules go by file, so this one would hold wherever a view shows that folder. */
    if (host_mounts && !follow_shows_host_run(&sandbox->views->follower))
        wire_add(answer, WIRE_HOST_SOCKET_PATH, "/run");
    answer->header.account = broker->uid;
    if (answer->error < 0)
        return text_fail(&admission->error, answer->error, "cannot open the sandbox: %m");
    return 0;
}

int admission_new_id(struct admission *admission, char id[SD_ID128_STRING_MAX])
{
    sd_id128_t random;
    int result = sd_id128_randomize(&random);

    if (result < 0)
        return text_fail(&admission->error, result, "cannot make an id: %m");
    sd_id128_to_string(random, id);
    return 0;
}

void admission_refuse(struct admission *admission)
{
    struct connection *connection = admission->connection;
    const struct wire_message *request = &connection->input;
    const char *digest = *connection->digest ? connection->digest : NULL;
    const char *name = identity_name(connection->broker);
    const char *reason = admission->error ? admission->error : "out of memory";
    const char *contact =
        digest ? wire_get(&connection->broker->policy.terms, POLICY_CONTACT) : NULL;
    CLEANUP(freep) char *told = contact ? text_format("%s (contact: %s)", reason, contact) : NULL;
    bool from_pam = connection->peer.uid == 0;

    audit_record(AUDIT_REFUSED,
                 AUDIT_FIELDS({"ACCOUNT", name}, {"REASON", reason},
                              {"SESSION", *connection->session ? connection->session : NULL},
                              {"POLICY", digest}, {"COMMAND", admission->subject},
                              {"CWD", connection->directory},
                              {"SERVICE", from_pam ? wire_get(request, WIRE_SERVICE) : NULL},
                              {"RHOST", from_pam ? wire_get(request, WIRE_RHOST) : NULL},
                              {"RUSER", from_pam ? wire_get(request, WIRE_RUSER) : NULL}),
                 "%s: refused: %s", name, reason);
    connection_decline(connection, told ? told : reason);
}
