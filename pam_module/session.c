#include "pam_module/session.h"

#include "agent/lib/join.h"
#include "agent/lib/paths.h"
#include "pam_module/descriptors.h"
#include "pam_module/fork_guard.h"
#include "pam_module/selinux.h"
#include "pam_module/service.h"
#include "pam_module/terminal.h"

#include <fcntl.h>
#include <sched.h>

#define SESSION_DATA "paddock-session"

static const struct {
    const char *name;
    int type;
} kinds[] = {
    {"proc/self/ns/mnt", CLONE_NEWNS},
    {"proc/self/ns/pid_for_children", CLONE_NEWPID},
    {"proc/self/ns/net", CLONE_NEWNET},
    {"proc/self/ns/ipc", CLONE_NEWIPC},
};

/* The descriptors close on exec, and are of no use without CAP_SYS_ADMIN. */
struct session {
    int connection;
    int host[COUNT(kinds)], sandbox[COUNT(kinds)];
    bool confined, has_left;
    char *directory;    /* the service's, or NULL */
    char **environment; /* PAM's, as the other modules left it */
};

static int open_namespaces(int host_root, int *fds)
{
    for (size_t i = 0; i < COUNT(kinds); i++)
        if ((fds[i] = openat(host_root, kinds[i].name, O_RDONLY | O_CLOEXEC)) < 0)
            return -errno;
    return 0;
}

/* The working directory becomes "/". */
static bool enter_namespaces(const int *fds)
{
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (setns(fds[i], kinds[i].type) < 0)
            return false;
    return true;
}

static void free_environment(char **environment)
{
    for (char **entry = environment; entry && *entry; entry++)
        wipep(entry);
    free(environment);
}

/* pam_setcred() runs after the join, so a module may have read the account's files into it. */
static bool restore_environment(pam_handle_t *pamh, char **saved)
{
    char **now = pam_getenvlist(pamh);
    bool restored = now != NULL;

    for (char **entry = now; restored && *entry; entry++) {
        char *value = strchrnul(*entry, '=');

        explicit_bzero(value, strlen(value));
        restored = pam_putenv(pamh, *entry) == PAM_SUCCESS;
    }
    free_environment(now);
    for (; restored && *saved; saved++)
        restored = pam_putenv(pamh, *saved) == PAM_SUCCESS;
    return restored;
}

void session_leave(pam_handle_t *pamh, struct session *session)
{
    if (!session->confined || session->has_left)
        return;
    if (!enter_namespaces(session->host) || !restore_environment(pamh, session->environment))
        guard_exit(pamh, "cannot leave the sandbox to close the session");
    session->has_left = true;
}

void session_reenter(pam_handle_t *pamh, struct session *session)
{
    if (!session->has_left)
        return;
    if (!enter_namespaces(session->sandbox))
        guard_exit(pamh, "cannot return to the sandbox");
    session->has_left = false;
    if (session->directory)
        join_change_directory(session->directory, 0);
}

void session_close(struct session *session)
{
    closep(&session->connection);
}

/* After pam_end(), atd goes on to run the mail program as the account. */
static void session_free(pam_handle_t *pamh, void *data, int status)
{
    struct session *session = data;

    session_reenter(pamh, session);
    session_close(session);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        closep(&session->host[i]);
        closep(&session->sandbox[i]);
    }
    free_environment(session->environment);
    free(session->directory);
    free(session);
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

/* What the service holds on the host must not reach the account. */
static int withhold(pam_handle_t *pamh, const struct wire_message *answer)
{
    unsigned traits = service_traits(pamh);
    int result;

    if (traits & SERVICE_RUNS_JOB_FILE)
        return descriptors_prefix_job(wire_get(answer, WIRE_TEXT));
    if (!(traits & SERVICE_HAS_CALLER))
        return 0;
    if (!wire_get(answer, WIRE_TERMINAL) &&
        (result = terminal_replace(pamh, answer->header.account, answer->fds[JOIN_VIEW])) < 0)
        return result;
    return descriptors_withhold(answer->header.account);
}

static int join(pam_handle_t *pamh, struct session *session, const struct wire_message *answer,
                const char **step)
{
    CLEANUP(closep) int host_root = open("/", O_PATH | O_CLOEXEC);
    const char *directory = wire_get(answer, WIRE_DIRECTORY);
    int result;

    if (answer->n_fds <= JOIN_FILTER)
        return -EBADMSG;
    if (host_root < 0 || !(session->environment = pam_getenvlist(pamh)) ||
        ((service_traits(pamh) & SERVICE_RUNS_JOB_FILE) &&
         !(directory = session->directory = getcwd(NULL, 0))))
        return errno > 0 ? -errno : -ENOMEM;
    if (service_traits(pamh) & SERVICE_READS_CONTEXT)
        selinux_remember_context();
    if ((result = withhold(pamh, answer)) < 0) {
        *step = result == -ENOKEY ? "find the user " PADDOCK_TERMINAL_USER
                                    ", which \"paddock setup\" makes"
                                  : "pass the caller's files and terminal on safely";
        return result == -ENOKEY ? -ENOENT : result;
    }
    if ((result = open_namespaces(host_root, session->host)) < 0 ||
        (result = join_namespaces(answer)) < 0 ||
        (result = open_namespaces(host_root, session->sandbox)) < 0)
        return result;
    if (directory && (result = join_change_directory(directory, answer->header.account)) < 0) {
        *step = "use this working directory in the sandbox";
        return result;
    }
    result = join_restrict_service(answer, host_root);
    session->confined = result == 0;
    return result;
}

int session_open(pam_handle_t *pamh, const struct wire_message *answer, int *connection,
                 const char **step)
{
    struct session *session = malloc(sizeof(*session));
    int result;

    if (!session)
        return -ENOMEM;
    *session = (struct session){take_fd(connection), {-1, -1, -1, -1}, {-1, -1, -1, -1}};
    result = answer->header.type == WIRE_JOIN ? join(pamh, session, answer, step) : 0;
    if (result == 0 && (result = apply_environment(pamh, answer)) == 0 &&
        pam_set_data(pamh, SESSION_DATA, session, session_free) != PAM_SUCCESS)
        result = -ENOMEM;
    if (result < 0)
        session_free(pamh, session, 0);
    return result;
}

struct session *session_find(pam_handle_t *pamh)
{
    const void *session = NULL;

    return pam_get_data(pamh, SESSION_DATA, &session) == PAM_SUCCESS ? (void *)session : NULL;
}

bool session_is_confined(const struct session *session)
{
    return session->confined;
}
