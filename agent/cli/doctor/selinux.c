/*
 * The probes start in the doctor's own domain, so they can pass while sshd and cron are denied.
 * This asks the kernel what the loaded policy would answer to those services.
 */
#include "agent/cli/doctor/doctor.h"
#include "agent/lib/directory.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/xattr.h>

#define SELINUX "/sys/fs/selinux"
#define CONTEXT_MAX 1024
#define DOMAIN_IS_PERMISSIVE 1
#define MODULE "/usr/share/selinux/packages/paddock.pp"
#define LABELLED PADDOCK_SHELL " /usr/sbin/paddockd " PADDOCK_RUN_DIR " " DIRECTORY_NOTES
#define FIX \
    "run \"semodule -i " MODULE " -e paddock\", \"restorecon -R " LABELLED "\" and " \
    "\"systemctl restart paddockd.socket paddockd.service\", then stop each sandbox"

static const char *const service_types[] = {"sshd_t", "sshd_session_t", "crond_t", "local_login_t"};

enum target {
    ITSELF,
    RUN_DIR,
    SOCKET_FILE,
    DAEMON,
    NAMESPACE,
    LOGIN,
    TARGETS,
};

static const struct need {
    enum target target;
    const char *class, *permission;
} needs[] = {
    {RUN_DIR, "dir", "search"},
    {SOCKET_FILE, "sock_file", "write"},
    {DAEMON, "unix_stream_socket", "connectto"},
    {DAEMON, "fd", "use"},
    {DAEMON, "file", "read"},
    {NAMESPACE, "file", "read"},
    {ITSELF, "capability", "sys_admin"},
    {ITSELF, "capability", "sys_chroot"},
    {ITSELF, "capability", "sys_ptrace"},
    {LOGIN, "process2", "nnp_transition"},
};

static bool is_known(const char *context)
{
    CLEANUP(closep) int fd = open(SELINUX "/context", O_RDWR | O_CLOEXEC);

    return fd < 0 || write(fd, context, strlen(context) + 1) >= 0 || errno != EINVAL;
}

/* 0 if there is none. */
static unsigned long read_number(const char *class, const char *folder, const char *name)
{
    char path[128], text[16];

    snprintf(path, sizeof(path), SELINUX "/class/%s/%s%s", class, folder, name);
    return process_read(AT_FDCWD, path, text, sizeof(text)) > 0 ? strtoul(text, NULL, 10) : 0;
}

/* The answer has six numbers: the first is what is allowed, and the last has flags. */
static bool is_allowed(const char *source, const char *target, const struct need *need)
{
    unsigned long bit = read_number(need->class, "perms/", need->permission), numbers[6];
    CLEANUP(closep) int fd = open(SELINUX "/access", O_RDWR | O_CLOEXEC);
    CLEANUP(freep)
    char *question =
        text_format("%s %s %lu", source, target, read_number(need->class, "", "index"));
    char answer[128] = "", *rest = answer;

    if (bit < 1 || bit > 32 || fd < 0 || write(fd, question, strlen(question)) < 0 ||
        read(fd, answer, sizeof(answer) - 1) <= 0)
        return false;
    for (size_t i = 0; i < COUNT(numbers); i++)
        numbers[i] = strtoul(rest, &rest, 16);
    return (numbers[0] >> (bit - 1) & 1) || (numbers[5] & DOMAIN_IS_PERMISSIVE);
}

static bool read_label(const char *path, char *context)
{
    return getxattr(path, "security.selinux", context, CONTEXT_MAX - 1) > 0;
}

static bool read_daemon(char *context)
{
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = {AF_UNIX, PADDOCK_SOCKET};
    socklen_t size = CONTEXT_MAX - 1;

    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_PEERSEC, context, &size) == 0;
}

/* A policy may have no unconfined logins. Any other unknown label is a denial. */
static const struct need *first_denial(char contexts[TARGETS][CONTEXT_MAX])
{
    for (const struct need *need = needs; need < needs + COUNT(needs); need++)
        if ((need->target != LOGIN || is_known(contexts[LOGIN])) &&
            !is_allowed(contexts[ITSELF], contexts[need->target], need))
            return need;
    return NULL;
}

void doctor_check_selinux(json_t *report)
{
    char contexts[TARGETS][CONTEXT_MAX] = {
        [NAMESPACE] = "system_u:object_r:nsfs_t:s0",
        [LOGIN] = "unconfined_u:unconfined_r:unconfined_t:s0",
    };
    void (*complain)(json_t *, const char *, const char *, const char *, ...) = doctor_problem;
    size_t n_before = json_array_size(report);
    char mode[4];

    /* There are no classes until a policy is loaded. */
    if (process_read(AT_FDCWD, SELINUX "/enforce", mode, sizeof(mode)) <= 0 ||
        read_number("process", "", "index") == 0)
        return;
    if (*mode != '1')
        complain = doctor_warning;
    if (!read_label(PADDOCK_RUN_DIR, contexts[RUN_DIR]) ||
        !read_label(PADDOCK_SOCKET, contexts[SOCKET_FILE]) || !read_daemon(contexts[DAEMON])) {
        complain(report, "selinux", FIX, "cannot read the labels of " PADDOCK_SOCKET " (%s)",
                 strerror(errno));
        return;
    }
    for (size_t i = 0; i < COUNT(service_types); i++) {
        const struct need *denied;

        snprintf(contexts[ITSELF], CONTEXT_MAX, "system_u:system_r:%s:s0", service_types[i]);
        if (is_known(contexts[ITSELF]) && (denied = first_denial(contexts)))
            complain(report, "selinux", FIX,
                     "%s cannot join a sandbox%s: the policy denies it %s on the %s of %s",
                     service_types[i], *mode == '1' ? "" : " once SELinux enforces",
                     denied->permission, denied->class, contexts[denied->target]);
    }
    if (json_array_size(report) == n_before)
        doctor_ok(report, "selinux", "the policy lets sshd, cron and login join a sandbox");
}
