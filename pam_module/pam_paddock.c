/*
 * pam_paddock.so: moves the process that opens a designated account's session into the account's
 * sandbox, so that all it starts is confined. Runs as root, inside sshd, su, sudo and cron.
 *
 * A service's session stack starts with "first=SERVICE" and ends with "last=SERVICE", so that the
 * modules between them see the host. A line with no argument stands in for a missing pair.
 */
#include "agent/lib/call.h"
#include "agent/lib/designation.h"
#include "agent/lib/directory.h"
#include "agent/lib/join.h"
#include "pam_module/descriptors.h"
#include "pam_module/fork_guard.h"
#include "pam_module/service.h"
#include "pam_module/session.h"

#include <security/pam_ext.h>
#include <security/pam_modutil.h>
#include <stdarg.h>
#include <syslog.h>

#define EXPORT __attribute__((visibility("default")))
#define ORDINARY_DATA "paddock-ordinary"

/* On a slow boot, the daemon can be minutes behind cron. */
#define UNATTENDED_PATIENCE_SECONDS 900

enum line {
    LINE_PLAIN,
    LINE_FIRST,
    LINE_LAST,
    LINE_FOREIGN, /* of a service whose file this one includes */
};

static enum line read_line(pam_handle_t *pamh, int argc, const char **argv)
{
    const char *service = service_item(pamh, PAM_SERVICE);
    bool first = argc > 0 && starts_with(argv[0], "first=");

    if (!first && !(argc > 0 && starts_with(argv[0], "last=")))
        return LINE_PLAIN;
    if (service && streq(strchr(argv[0], '=') + 1, service))
        return first ? LINE_FIRST : LINE_LAST;
    /* A copy of a service's file under another name must still end in a verdict. */
    return first ? LINE_FOREIGN : LINE_PLAIN;
}

static char last_words[1024];

/* With no session, sshd's child exits in the command's place, and has the client's stderr. */
__attribute__((destructor)) static void say_last_words(void)
{
    if (*last_words)
        dprintf(STDERR_FILENO, "paddock: %s\n", last_words);
}

/* Always PAM_PERM_DENIED: sudo carries on after PAM_SESSION_ERR. */
static int refuse(pam_handle_t *pamh, const char *reason)
{
    pam_syslog(pamh, LOG_WARNING, "refused: %s", reason);
    if (guard_get(pamh) == GUARD_FOR_JOIN && (service_traits(pamh) & SERVICE_TELLS_ON_STDOUT))
        snprintf(last_words, sizeof(last_words), "%s", reason);
    else
        service_tell(reason, pamh);
    return PAM_PERM_DENIED;
}

/* For a refusal that the daemon has not recorded. Not text_format(), which may abort. */
static PRINTF_LIKE(3) int refuse_and_record(pam_handle_t *pamh, const char *account,
                                            const char *format, ...)
{
    char reason[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
    call_record_refusal(account, reason);
    return refuse(pamh, reason);
}

/*
 * For a name that cannot be looked up. The services that can join have just found it, so there the
 * look-up has failed. On others it may be a virtual user, which is other modules' business.
 */
static bool may_be_designated(pam_handle_t *pamh, const char *name)
{
    const struct passwd *local = designation_find_local(name);
    const struct passwd unknown = {.pw_name = (char *)name, .pw_uid = -1U, .pw_gid = -1U};

    if (!local && service_traits(pamh) != 0)
        return !streq(name, "root");
    return directory_designates(local ? local : &unknown) != 0;
}

static void forget(pam_handle_t *pamh, void *name, int status)
{
    free(name);
}

/* PAM_SUCCESS for a designated account. A person waits for a slow directory only once. */
static int find_account(pam_handle_t *pamh, const struct passwd **account)
{
    const char *name = service_item(pamh, PAM_USER);
    CLEANUP(freep) char *copy = NULL;
    const void *ordinary = NULL;
    int designated;

    pam_get_data(pamh, ORDINARY_DATA, &ordinary);
    if (!name || (ordinary && streq(ordinary, name)))
        return PAM_IGNORE;
    *account = pam_modutil_getpwnam(pamh, name);
    if (!*account && may_be_designated(pamh, name))
        return refuse_and_record(
            pamh, name,
            "cannot look the account up; ask an administrator to mend the name service");
    designated = *account ? directory_designates(*account) : 0;
    if (designated < 0)
        return refuse_and_record(
            pamh, name, "cannot read " DESIGNATION_GROUP_FILE " or " DIRECTORY_NOTES ": %s",
            strerror(-designated));
    if (designated)
        return PAM_SUCCESS;
    if (*account && (copy = strdup(name)) &&
        pam_set_data(pamh, ORDINARY_DATA, copy, forget) == PAM_SUCCESS)
        take_ptr(&copy);
    return PAM_IGNORE;
}

/* On success the caller closes *connection. */
static int ask_daemon(pam_handle_t *pamh, const struct passwd *account, enum wire_type type,
                      struct wire_message *answer, int *connection)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(type);
    unsigned traits = service_traits(pamh);
    const char *reason;
    char terminal[64];

    request.header.account = account->pw_uid;
    wire_add(&request, WIRE_SERVICE, service_item(pamh, PAM_SERVICE));
    wire_add(&request, WIRE_RHOST, service_item(pamh, PAM_RHOST));
    wire_add(&request, WIRE_RUSER, service_item(pamh, PAM_RUSER));
    wire_add(&request, WIRE_FROM_HOME, traits & SERVICE_FROM_HOME ? "" : NULL);
    wire_add(&request, WIRE_CANNOT_JOIN, traits ? NULL : "");
    if (type == WIRE_SESSION) {
        wire_add(&request, WIRE_AUTHENTICATION, pam_getenv(pamh, "SSH_AUTH_INFO_0"));

        /* A terminal on the host that the service is giving to the account. */
        int fd = traits & SERVICE_OWNS_TERMINAL    ? STDIN_FILENO
                 : traits & SERVICE_MAKES_TERMINAL ? descriptors_find_new_terminal(account->pw_uid)
                                                   : -1;

        if (ttyname_r(fd, terminal, sizeof(terminal)) == 0)
            wire_add(&request, WIRE_TERMINAL, terminal);
    }
    if (type == WIRE_SESSION && (traits & SERVICE_KEEPS_ENVIRONMENT))
        wire_add_all(&request, WIRE_VARIABLE, (const char **)environ);

    *connection =
        call_over(call_reach_daemon(traits & SERVICE_UNATTENDED ? UNATTENDED_PATIENCE_SECONDS
                                                                : CALL_PATIENCE_SECONDS),
                  &request, answer, service_tell, pamh);
    if (*connection < 0) {
        CLEANUP(freep) char *failure = call_failure(*connection);

        return refuse_and_record(pamh, account->pw_name, "%s", failure ? failure : "no daemon");
    }
    answer->header.account = account->pw_uid;
    if (traits && (answer->header.type == WIRE_DONE || answer->header.type == WIRE_JOIN))
        return PAM_SUCCESS;
    reason = wire_get(answer, WIRE_TEXT);
    return refuse(pamh, reason ? reason : "the daemon's answer makes no sense");
}

/*
 * Refuses early, while sshd still shows a message on the client's stderr. Since OpenSSH 9.8 a
 * failure here would count against the client's address and shut out the people who share it, so
 * sshd is let through, to be ended once the login is authenticated.
 */
EXPORT int pam_sm_acct_mgmt(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    CLEANUP(closep) int connection = -1;
    const struct passwd *account;
    int status = find_account(pamh, &account);

    if (status == PAM_SUCCESS)
        status = ask_daemon(pamh, account, WIRE_ADMIT, &answer, &connection);
    if (status == PAM_PERM_DENIED && (service_traits(pamh) & SERVICE_PUNISHES_REFUSALS) &&
        guard_set(pamh, GUARD_REFUSED))
        return PAM_IGNORE;
    return status;
}

static int open_session(pam_handle_t *pamh, const struct passwd *account)
{
    CLEANUP(wire_clear) struct wire_message answer = {0};
    CLEANUP(closep) int connection = -1;
    int status = ask_daemon(pamh, account, WIRE_SESSION, &answer, &connection);
    const char *step = "join the sandbox";
    int result = status == PAM_SUCCESS ? session_open(pamh, &answer, &connection, &step) : 0;

    if (result < 0)
        return refuse_and_record(pamh, account->pw_name, "cannot %s: %s",
                                 result == -EBUSY ? JOIN_LISTENER_TAKEN : step, strerror(-result));
    return status;
}

/* PAM_SUCCESS ends the stack at a last line, so that no later module runs in the sandbox. */
EXPORT int pam_sm_open_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    enum line line = read_line(pamh, argc, argv);
    struct session *session = session_find(pamh);
    const struct passwd *account;
    int status;

    if (guard_get(pamh) == GUARD_REFUSED)
        guard_exit(pamh, "the account was refused");
    if (line == LINE_FOREIGN || (line == LINE_PLAIN && guard_get(pamh) == GUARD_FOR_JOIN))
        return PAM_IGNORE;
    status = session ? PAM_SUCCESS : find_account(pamh, &account);
    if (status == PAM_SUCCESS && line == LINE_FIRST)
        return guard_set(pamh, GUARD_FOR_JOIN) ? PAM_IGNORE : refuse(pamh, "out of memory");
    if (status == PAM_SUCCESS && session)
        session_reenter(pamh, session);
    else if (status == PAM_SUCCESS)
        status = open_session(pamh, account);

    if (status == PAM_PERM_DENIED && (service_traits(pamh) & SERVICE_IGNORES_ERRORS)) {
        if (!guard_set(pamh, GUARD_REFUSED))
            guard_exit(pamh, "out of memory");
    } else if (status != PAM_IGNORE) {
        guard_set(pamh, GUARD_NONE);
    }
    if (status == PAM_SUCCESS && line == LINE_LAST && !session_is_confined(session_find(pamh)))
        return PAM_IGNORE;
    return status;
}

EXPORT int pam_sm_close_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    enum line line = read_line(pamh, argc, argv);
    struct session *session = session_find(pamh);

    if (!session || line == LINE_FOREIGN)
        return PAM_IGNORE;
    if (line == LINE_FIRST)
        session_leave(pamh, session);
    session_close(session);
    return PAM_SUCCESS;
}
