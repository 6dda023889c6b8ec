#include "agent/root/broker/admission.h"

#include "agent/lib/audit/audit.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/planner/reports.h"
#include "agent/planner/settings_log.h"
#include "agent/root/base/census.h"
#include "agent/root/broker/sandbox.h"

#include <fcntl.h>
#include <limits.h>

void admission_done(struct admission *admission)
{
    settings_unref(admission->settings);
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
    return 0;
}

static int get_settings(struct admission *admission, const char *directory)
{
    settings_unref(take_ptr(&admission->settings));
    return reports_settings(admission->connection->broker->cache, directory, admission->scrub,
                            &admission->settings, &admission->error);
}

static bool is_home(const struct broker *broker, const char *directory)
{
    return directory && (streq(directory, broker->account->entry.pw_dir) ||
                         (broker->real_home && streq(directory, broker->real_home)));
}

/* Once only, so that a request that waits for approval cannot move. */
static int locate(struct admission *admission, bool from_home)
{
    struct connection *connection = admission->connection;
    struct broker *broker = connection->broker;
    int result = open_caller(admission);
    char *workspace;

    if (result < 0)
        return result;
    connection->directory = from_home ? NULL : admission_directory(connection->process);
    /* Only the shell moves. Under `sudo -u`, a session stays where it is. */
    if (!from_home && (connection->peer.uid == 0 || !is_home(broker, connection->directory)))
        return 0;
    if ((result = get_settings(admission, NULL)) < 0)
        return result;
    workspace = views_first_workspace(&broker->account->identity, admission->settings);
    if (workspace) {
        free(connection->directory);
        connection->directory = workspace;
        connection->moved = true;
    }
    return 0;
}

int admission_read(struct admission *admission, bool from_home)
{
    struct connection *connection = admission->connection;
    const struct sandbox *sandbox = connection->broker->sandbox;
    int result = connection->process < 0 ? locate(admission, from_home) : 0;
    struct stat view;

    if (result < 0)
        return result;
    admission->inside = sandbox && census_includes(sandbox->base, connection->process);
    if (admission->inside && fstatat(connection->process, "ns/mnt", &view, 0) == 0)
        admission->caller_view = view.st_ino;
    result = get_settings(admission, connection->directory);
    /* A broken file in the first workspace refuses commands there, and not the whole login. */
    if (result < 0 && from_home) {
        free(take_ptr(&admission->error));
        result = get_settings(admission, NULL);
    }
    return result;
}

/* The account can make a view fail, but not a base: only the base's failure may leave it out. */
int admission_place(struct admission *admission)
{
    struct broker *broker = admission->connection->broker;
    CLEANUP(freep) char *warning = NULL;
    int result;

    if (!settings_bool(admission->settings, KEY_ENABLED)) {
        admission->unconfined = strdup("sandbox.enabled is false");
        return admission->unconfined ? 0 : -ENOMEM;
    }
    result = sandbox_require(broker, admission->settings, &admission->error);
    if (result < 0 && (result == -EBUSY || !admission->error ||
                       settings_bool(admission->settings, KEY_FAIL_IF_UNAVAILABLE)))
        return result;
    if (result == 0 || (admission->inside && broker->sandbox)) {
        free(take_ptr(&admission->error));
        return sandbox_prepare(broker, admission->settings, admission->scrub, admission->terminal,
                               &admission->view, &admission->error);
    }
    admission->unconfined = take_ptr(&admission->error);
    warning = text_format("warning: running unconfined, as sandbox.failIfUnavailable is false: %s",
                          admission->unconfined);
    if (admission->connection->input.header.type != WIRE_ADMIT)
        connection_notice(admission->connection, warning, 0);
    return 0;
}

int admission_hold_view(struct admission *admission)
{
    admission->connection->view = fcntl(admission->view.namespace, F_DUPFD_CLOEXEC, 3);
    if (admission->connection->view < 0)
        return text_fail(&admission->error, -errno, "cannot open the sandbox: %m");
    return 0;
}

int admission_check_record(struct admission *admission, int result)
{
    if (result >= 0)
        return 0;
    return text_fail(&admission->error, result,
                     "cannot write the audit record to journald or to " PADDOCK_LOG_DIR
                     "/audit.jsonl (%s); ask an administrator to start journald or free the disk",
                     strerror(-result));
}

int admission_record(struct admission *admission)
{
    return admission_check_record(
        admission, ledger_settings(admission->connection->broker, admission->settings));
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
    const struct settings *settings = admission->settings;
    const char *name = identity_name(connection->broker);
    const char *reason = admission->error ? admission->error : "out of memory";
    const char *contact = settings ? settings_string(settings, KEY_CONTACT) : NULL;
    CLEANUP(freep) char *told = contact ? text_format("%s (contact: %s)", reason, contact) : NULL;
    bool from_pam = connection->peer.uid == 0;

    audit_record(AUDIT_REFUSED,
                 AUDIT_FIELDS({"ACCOUNT", name}, {"REASON", reason},
                              {"SESSION", *connection->session ? connection->session : NULL},
                              {"POLICY", settings ? settings_digest(settings) : NULL},
                              {"COMMAND", admission->subject}, {"CWD", connection->directory},
                              {"SERVICE", from_pam ? wire_get(request, WIRE_SERVICE) : NULL},
                              {"RHOST", from_pam ? wire_get(request, WIRE_RHOST) : NULL},
                              {"RUSER", from_pam ? wire_get(request, WIRE_RUSER) : NULL}),
                 "%s: refused: %s", name, reason);
    connection_decline(connection, told ? told : reason);
}
