/* The reasons why an account cannot be enrolled on this host. */
#include "agent/enrollment/internal.h"
#include "agent/enrollment/wiring.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/spawn.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Designation goes by name, so another name for the same uid would be a way around it. */
static int check_uid(const struct passwd *account, char **error)
{
    CLEANUP(fclosep) FILE *file = fopen("/etc/passwd", "re");
    const struct passwd *other;

    if (account->pw_uid == 0)
        return text_fail(error, -EPERM, "root is never designated; make an account for the agent");
    if (enrollment_is_own_user(account->pw_name))
        return text_fail(error, -EPERM, "it is Paddock's own service user");
    if (!file)
        return text_fail(error, -errno, "cannot read /etc/passwd: %s", strerror(errno));
    while ((other = fgetpwent(file)))
        if (other->pw_uid == account->pw_uid && !streq(other->pw_name, account->pw_name))
            return text_fail(error, -ENOTUNIQ, "it shares uid %u with %s; give it a uid of its own",
                             account->pw_uid, other->pw_name);
    return 0;
}

static int check_home(const char *home, char **error)
{
    struct stat status;

    if (*home != '/' || stat(home, &status) < 0 || !S_ISDIR(status.st_mode))
        return text_fail(error, -ENOENT, "its home directory %s does not exist; make it first",
                         home);

    CLEANUP(freep) char *parent = must(strndup(home, (size_t)(strrchr(home, '/') - home)));
    const char *hidden = path_own_folder(parent);
    if (hidden)
        return text_fail(error, -EINVAL,
                         "its home directory is under %s/, which the sandbox hides; move it",
                         hidden);
    return 0;
}

static int check_wiring(char **error)
{
    json_auto_t *report = wiring_verify(&wiring_system);
    const char *service = "", *problem = "", *fix = "";

    if (wiring_is_sound(report) && getgrnam(PADDOCK_GROUP))
        return 0;
    if (wiring_is_sound(report))
        return text_fail(error, -ENOENT,
                         "there is no group " PADDOCK_GROUP "; run \"paddock setup\"");
    json_unpack(report, "{s[{ss ss ss}]}", "problems", "service", &service, "problem", &problem,
                "fix", &fix);
    return text_fail(error, -ENOKEY, "PAM would not confine it (%s: %s); %s", service, problem,
                     fix);
}

int enrollment_check_account(const struct account *account, char **error)
{
    int result;

    if ((result = check_uid(&account->entry, error)) < 0 ||
        (result = check_home(account->entry.pw_dir, error)) < 0)
        return result;
    if (access(PADDOCK_SHELL, X_OK) < 0)
        return text_fail(error, -errno, PADDOCK_SHELL ": %s; install Paddock again",
                         strerror(errno));
    return check_wiring(error);
}

/* Runs in a child, since the caller must stay where it is. Gives an errno value, or 0. */
static int try_namespaces(void *unused)
{
    return unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC) < 0 ? errno : 0;
}

/*
 * The stock policy lets neither sshd nor cron reach the daemon's socket or its namespaces. The
 * kernel accepts the daemon's context only while the module is loaded.
 */
static bool selinux_forbids_the_join(void)
{
    static const char context[] = "system_u:system_r:paddockd_t:s0";
    CLEANUP(closep) int fd = -1;
    char mode[4];

    if (process_read(AT_FDCWD, "/sys/fs/selinux/enforce", mode, sizeof(mode)) <= 0 || *mode != '1')
        return false;
    fd = open("/sys/fs/selinux/context", O_RDWR | O_CLOEXEC);
    return fd < 0 || write(fd, context, sizeof(context)) < 0;
}

int enrollment_check_sandbox(const struct settings *settings, char **error)
{
    const char *bwrap = settings_string(settings, KEY_BWRAP_PATH);
    int failure;

    if (selinux_forbids_the_join())
        return text_fail(error, -EACCES,
                         "SELinux is enforcing without Paddock's module; install it with semodule");
    if (!settings_bool(settings, KEY_ENABLED) || !settings_bool(settings, KEY_FAIL_IF_UNAVAILABLE))
        return 0;
    if (access(bwrap, X_OK) < 0)
        return text_fail(error, -errno, "%s: %s; install bubblewrap, or set sandbox.bwrapPath",
                         bwrap, strerror(errno));
    if (syscall(SYS_mount_setattr, -1, "", 0, NULL, 0) < 0 && errno == ENOSYS)
        return text_fail(error, -ENOSYS, "the kernel lacks mount_setattr; use Linux 5.12 or later");
    if (prctl(PR_GET_SECCOMP) < 0)
        return text_fail(error, -ENOSYS, "the kernel lacks seccomp; use one with CONFIG_SECCOMP");
    failure = abs(spawn_wait(spawn(&(struct spawn){.call = try_namespaces})));
    if (failure >= 127) /* the child did not start, or a seccomp filter killed it */
        failure = EPERM;
    if (failure != 0)
        return text_fail(error, -failure,
                         "root cannot make namespaces here: %s; a container needs CAP_SYS_ADMIN",
                         strerror(failure));
    return 0;
}
