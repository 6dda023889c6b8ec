#include "agent/root/broker/admission.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/root/base/census.h"
#include "agent/root/broker/sandbox.h"
#include "agent/root/broker/variables.h"

#include <fcntl.h>
#include <limits.h>

void admission_done(struct admission *admission)
{
    wire_clear(&admission->verdict);
    free(admission->inner);
    free(admission->unconfined);
    free(admission->error);
}

char *admission_directory(int process)
{
    char path[PATH_MAX] = "";
    ssize_t length = readlinkat(process, "cwd", path, sizeof(path));
    struct stat folder;

    /* The name of a removed folder, with " (deleted)" after it, may be another's. */
    if (fstatat(process, "cwd", &folder, 0) == 0 && folder.st_nlink == 0)
        return NULL;
    return length > 0 && (size_t)length < sizeof(path) && *path == '/' ? strdup(path) : NULL;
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
    char path[32], status[1024];
    const char *ids;

    snprintf(path, sizeof(path), "/proc/%d", connection->peer.pid);
    connection->process = open(path, O_PATH | O_CLOEXEC);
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

/* The planner gets no value of a variable that the policy denies. */
static int ask_planner(struct admission *admission, unsigned flags)
{
    static const char copied[] = {WIRE_ARGUMENT, WIRE_FROM_HOME, WIRE_TERMINAL, WIRE_UNSANDBOXED};
    CLEANUP(wire_clear) struct wire_message job = WIRE_MESSAGE(JOB_START);
    struct connection *connection = admission->connection;
    struct broker *broker = connection->broker;
    const char *digest;
    int result;

    if ((flags & START_READY) &&
        ((result = sandbox_open(broker, &admission->error)) < 0 ||
         (result = view_table_follow(broker->sandbox->views, &admission->error)) < 0))
        return result;
    wire_add_bits(&job, FIELD_FLAGS, flags);
    wire_add_number(&job, WIRE_NUMBER, connection->input.header.type);
    wire_add(&job, WIRE_DIRECTORY, connection->directory);
    for (size_t i = 0; i < COUNT(copied); i++)
        wire_copy(&job, &connection->input, copied[i]);
    WIRE_EACH (entry, &connection->input, WIRE_VARIABLE)
        if (!variables_is_denied(broker, entry))
            wire_add(&job, WIRE_VARIABLE, entry);

    wire_clear(&admission->verdict);
    result = policy_plan(broker, &job, &admission->verdict, &admission->error);
    admission->sandbox_version = broker->sandbox_version;
    admission->flags = wire_get_bits(&admission->verdict, FIELD_FLAGS) |
                       (broker->policy.flags & CEILING_AUTO_ALLOW ? 0 : START_ASK) |
                       (broker->policy.flags & CEILING_SCRUB ? START_SCRUB : 0);
    digest = wire_get(&admission->verdict, FIELD_DIGEST);
    snprintf(connection->digest, sizeof(connection->digest), "%s", digest ? digest : "");
    if (flags & START_READY)
        sandbox_note_use(broker);
    return result;
}

int admission_judge(struct admission *admission, unsigned flags)
{
    struct connection *connection = admission->connection;
    struct broker *broker = connection->broker;
    bool from_home = connection->peer.uid == 0 && wire_get(&connection->input, WIRE_FROM_HOME);
    const char *workspace;
    struct stat view;
    int result;

    if (account_is_frozen(broker->uid))
        return text_fail(&admission->error, -EPERM,
                         "the account is frozen; an administrator can run \"paddock thaw %s\"",
                         identity_name(broker));
    /* Once only, so that a request that waits for approval cannot move. */
    if (connection->process < 0) {
        if ((result = open_caller(admission)) < 0)
            return result;
        connection->directory = from_home ? NULL : admission_directory(connection->process);
        /* Only the shell moves. Under `sudo -u`, a session stays where it is. */
        if (from_home || (connection->peer.uid != 0 && is_home(broker, connection->directory)))
            flags |= START_MAY_MOVE;
    }
    admission->inside =
        broker->sandbox && census_includes(broker->sandbox->base, connection->process);
    if (admission->inside && fstatat(connection->process, "ns/mnt", &view, 0) == 0)
        admission->caller_view = view.st_ino;
    if ((result = policy_refresh(broker, &admission->error)) < 0)
        return result;
    result = ask_planner(admission, flags | (sandbox_is_ready(broker) ? START_READY : 0));
    if ((flags & START_MAY_MOVE) && (workspace = wire_get(&admission->verdict, WIRE_DIRECTORY))) {
        free(connection->directory);
        connection->directory = copy_text(workspace);
        connection->moved = true;
    }
    return result;
}

static int take_view(struct admission *admission, const char *terminal)
{
    struct broker *broker = admission->connection->broker;
    int result = sandbox_prepare(broker, &admission->error);

    if (result == 0 && (!wire_get(&admission->verdict, FIELD_VIEW) ||
                        admission->sandbox_version != broker->sandbox_version))
        result = ask_planner(admission, START_READY | START_ALLOWED);
    if (result < 0)
        return result;
    /* While the account has processes, the reconcile keeps the ceiling this fresh. */
    if (broker_now(broker) > broker->policy.resolved_at + 2 * RECONCILE_INTERVAL &&
        (result = broker->policy.files.refresh(broker, NULL, &admission->error)) < 0)
        return result;
    admission->view =
        view_table_find(broker->sandbox->views, wire_get_bits(&admission->verdict, FIELD_VIEW));
    return view_table_hand_out(broker->sandbox->views, admission->view, terminal,
                               &admission->error);
}

/* The account can make a view fail, but not a base: only the base's failure may leave it out. */
int admission_place(struct admission *admission, const char *terminal)
{
    struct connection *connection = admission->connection;
    struct broker *broker = connection->broker;
    unsigned ceiling = broker->policy.flags;
    CLEANUP(freep) char *warning = NULL;
    int result;

    if ((result = limits_enforce(broker, connection, &admission->error)) < 0)
        return result;
    connection->memory_kills = limits_count_kills(broker);
    if (!(ceiling & CEILING_ENABLED)) {
        admission->unconfined = copy_text("sandbox.enabled is false");
        return 0;
    }
    result = sandbox_require(broker,
                             (ceiling & CEILING_HOST_PROC) && (admission->flags & START_HOST_PROC),
                             &admission->error);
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

int admission_check_record(int result, char **error)
{
    if (result >= 0)
        return 0;
    return text_fail(error, result,
                     "cannot write the audit record to journald or to " PADDOCK_LOG_DIR
                     "/audit.jsonl (%s); ask an administrator to start journald or free the disk",
                     strerror(-result));
}

int admission_new_id(struct admission *admission, char id[SD_ID128_STRING_MAX])
{
    sd_id128_t random;
    int result = sd_id128_randomize(&random);

    if (result < 0)
        return text_fail(&admission->error, result, "cannot make an id: %s", strerror(-result));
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
