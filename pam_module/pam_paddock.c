/*
 * pam_paddock.so: moves the process that opens a designated account's session into the account's
 * sandbox, so that all it starts is confined. Runs as root, inside sshd, su, sudo and cron.
 */
#include "agent/base/text.h"
#include "agent/wire/call.h"
#include "agent/wire/designation.h"
#include "agent/wire/join.h"

#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#include <syslog.h>

#define EXPORT __attribute__((visibility("default")))
#define SESSION_DATA "paddock-session"

/* These fork once per session. Any other caller might live on, confined for good. */
static const struct service {
    const char *name;
    bool from_home;         /* its sessions start in the home directory */
    bool keeps_environment; /* and with its own environment, masked credentials included */
} services[] = {
    {"sshd", .from_home = true},      {"login", .from_home = true},
    {"remote", .from_home = true},    {"su", .keeps_environment = true},
    {"su-l", .from_home = true},      {"runuser", .keeps_environment = true},
    {"runuser-l", .from_home = true}, {"sudo"},
    {"sudo-i", .from_home = true},    {"cron", .from_home = true},
    {"crond", .from_home = true},     {"atd", .from_home = true},
};

static const char *item(pam_handle_t *pamh, int type)
{
    const void *value = NULL;

    return pam_get_item(pamh, type, &value) == PAM_SUCCESS ? value : NULL;
}

/* Also under PAM_SILENT, which sudo sets: a refusal must give its reason. */
static void tell(const char *text, void *pamh)
{
    pam_error(pamh, "paddock: %s", text);
}

/* Always PAM_PERM_DENIED: sudo carries on after PAM_SESSION_ERR. */
static int refuse(pam_handle_t *pamh, const char *reason)
{
    pam_syslog(pamh, LOG_WARNING, "refused: %s", reason);
    tell(reason, pamh);
    return PAM_PERM_DENIED;
}

/* For a refusal that the daemon has not recorded. Frees the reason. */
static int refuse_and_record(pam_handle_t *pamh, const struct passwd *account, char *reason)
{
    CLEANUP(freep) char *owned = reason;

    call_record_refusal(account->pw_name, owned ? owned : "out of memory");
    return refuse(pamh, owned ? owned : "out of memory");
}

/* PAM_SUCCESS for a designated account. A name with no passwd entry is other modules' business. */
static int find_account(pam_handle_t *pamh, const struct passwd **account)
{
    const char *name = item(pamh, PAM_USER);
    int designated;

    *account = name ? pam_modutil_getpwnam(pamh, name) : NULL;
    if (!*account)
        return PAM_IGNORE;
    designated = designation_check(*account, DESIGNATION_GROUP_FILE);
    if (designated < 0)
        return refuse_and_record(
            pamh, *account,
            text_format("cannot read " DESIGNATION_GROUP_FILE ": %s", strerror(-designated)));
    return designated ? PAM_SUCCESS : PAM_IGNORE;
}

/* On success the caller closes *connection. */
static int ask(pam_handle_t *pamh, const struct passwd *account, enum wire_type type,
               struct wire_message *answer, int *connection)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(type);
    const char *name = item(pamh, PAM_SERVICE), *reason;
    const struct service *service = NULL;

    for (size_t i = 0; name && i < COUNT(services); i++)
        if (streq(name, services[i].name))
            service = &services[i];
    request.header.account = account->pw_uid;
    wire_add(&request, WIRE_SERVICE, name);
    wire_add(&request, WIRE_RHOST, item(pamh, PAM_RHOST));
    wire_add(&request, WIRE_RUSER, item(pamh, PAM_RUSER));
    wire_add(&request, WIRE_FROM_HOME, service && service->from_home ? "" : NULL);
    wire_add(&request, WIRE_CANNOT_JOIN, service ? NULL : "");
    if (type == WIRE_SESSION && service && service->keeps_environment)
        wire_add_all(&request, WIRE_VARIABLE, (const char **)environ);

    *connection = call_daemon(&request, answer, tell, pamh);
    if (*connection < 0)
        return refuse_and_record(pamh, account, call_failure(*connection));
    if (service && (answer->header.type == WIRE_DONE || answer->header.type == WIRE_JOIN))
        return PAM_SUCCESS;
    reason = wire_get(answer, WIRE_TEXT);
    return refuse(pamh, reason ? reason : "the daemon's answer makes no sense");
}

/* su and runuser pass on the process's own environment; the others use PAM's. */
static int apply_environment(pam_handle_t *pamh, const struct wire_message *answer)
{
    WIRE_EACH (name, answer, WIRE_UNSET)
        if (unsetenv(name) < 0 || (pam_getenv(pamh, name) && pam_putenv(pamh, name) != PAM_SUCCESS))
            return -EINVAL;
    WIRE_EACH (entry, answer, WIRE_VARIABLE)
        if (pam_putenv(pamh, entry) != PAM_SUCCESS)
            return -ENOMEM;
    return 0;
}

static void restore_directory(pam_handle_t *pamh, const char *directory)
{
    CLEANUP(closep) int fd = directory ? join_open(directory) : -1;

    if (directory && (fd < 0 || fchdir(fd) < 0))
        tell("the working directory does not exist in the sandbox; starting in /", pamh);
}

static int enter(pam_handle_t *pamh, const struct wire_message *answer)
{
    int result = join_namespaces(answer);

    if (result < 0)
        return result;
    restore_directory(pamh, wire_get(answer, WIRE_DIRECTORY));
    return join_restrict(answer);
}

static void end_session(pam_handle_t *pamh, void *connection, int status)
{
    closep(connection);
    free(connection);
}

/* The session lasts until the last copy of the connection closes. */
static int keep_session(pam_handle_t *pamh, int *connection)
{
    int *kept = malloc(sizeof(*kept));

    if (!kept || pam_set_data(pamh, SESSION_DATA, kept, end_session) != PAM_SUCCESS) {
        free(kept);
        return -ENOMEM;
    }
    *kept = take_fd(connection);
    return 0;
}

static bool has_session(pam_handle_t *pamh)
{
    const void *kept = NULL;

    return pam_get_data(pamh, SESSION_DATA, &kept) == PAM_SUCCESS && kept;
}

/* Refuses early, which is what ends an ssh connection. */
EXPORT int pam_sm_acct_mgmt(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    CLEANUP(closep) int connection = -1;
    const struct passwd *account;
    int status = find_account(pamh, &account);

    return status == PAM_SUCCESS ? ask(pamh, account, WIRE_ADMIT, &answer, &connection) : status;
}

/* A stack may name the module twice. WIRE_DONE means that the policy asks for no sandbox. */
EXPORT int pam_sm_open_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    CLEANUP(closep) int connection = -1;
    const struct passwd *account;
    int status, result;

    if (has_session(pamh))
        return PAM_SUCCESS;
    if ((status = find_account(pamh, &account)) != PAM_SUCCESS ||
        (status = ask(pamh, account, WIRE_SESSION, &answer, &connection)) != PAM_SUCCESS)
        return status;
    result = answer.header.type == WIRE_JOIN ? enter(pamh, &answer) : 0;
    if (result < 0 || (result = apply_environment(pamh, &answer)) < 0 ||
        (result = keep_session(pamh, &connection)) < 0)
        return refuse_and_record(
            pamh, account,
            text_format("cannot %s: %s",
                        result == -EBUSY ? JOIN_LISTENER_TAKEN : "join the sandbox",
                        strerror(-result)));
    return PAM_SUCCESS;
}

EXPORT int pam_sm_close_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    return has_session(pamh) ? pam_set_data(pamh, SESSION_DATA, NULL, NULL) : PAM_IGNORE;
}
