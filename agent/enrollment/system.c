/* The host's side: its tools, its account files and Paddock's own users. */
#include "agent/enrollment/internal.h"
#include "agent/enrollment/wiring.h"
#include "agent/lib/paths.h"
#include "agent/lib/spawn.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/stat.h>

#define LOCK_FILE PADDOCK_DATA_DIR "/enrollment.lock"

int enrollment_run(const char *const *argv, char **error)
{
    int status = spawn_wait(spawn(&(struct spawn){
        .argv = argv,
        .environment = (const char *const[]){TOOL_PATH, NULL},
        SPAWN_FDS(SPAWN_NULL, STDERR_FILENO, STDERR_FILENO),
    }));

    if (status < 0)
        return text_fail(error, status, "cannot run %s: %m", argv[0]);
    if (status != 0)
        return text_fail(error, -EIO, "%s failed; mend what it reports and try again", argv[0]);
    return 0;
}

void enrollment_warn(struct enrollment_outcome *outcome, const char *format, ...)
{
    CLEANUP(freep) char *text = NULL, *escaped = NULL;
    va_list arguments;

    va_start(arguments, format);
    text = text_format_list(format, arguments);
    va_end(arguments);
    escaped = text_escape(text);
    json_array_append_new(outcome->warnings, json_string(escaped));
}

int enrollment_lock(char **error)
{
    CLEANUP(closep) int fd = -1;

    if (geteuid() != 0)
        return text_fail(error, -EPERM, "only root can do this; use sudo");
    umask(022);
    mkdir(PADDOCK_DATA_DIR, 0755);
    fd = open(LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || flock(fd, LOCK_EX) < 0)
        return text_fail(error, -errno, "cannot lock " LOCK_FILE ": %s", strerror(errno));
    return take_fd(&fd);
}

static const char *const own_users[] = {
    PADDOCK_EGRESS_USER,  PADDOCK_FILES_USER,    PADDOCK_INSPECT_USER,
    PADDOCK_KEYS_USER,    PADDOCK_NOTIFY_USER,   PADDOCK_POLICY_USER,
    PADDOCK_SESSION_USER, PADDOCK_TERMINAL_USER, PADDOCK_WATCH_USER};

bool enrollment_is_own_user(const char *name)
{
    for (size_t i = 0; i < COUNT(own_users); i++)
        if (streq(name, own_users[i]))
            return true;
    return false;
}

static bool has_users(void)
{
    for (size_t i = 0; i < COUNT(own_users); i++)
        if (!getpwnam(own_users[i]))
            return false;
    return true;
}

/* A module that does not load would turn every account away. */
int enrollment_prepare(struct enrollment_outcome *outcome, char **error)
{
    void *module = dlopen(wiring_system.module, RTLD_NOW | RTLD_LOCAL);

    if (!module)
        return text_fail(error, -ELIBACC, "%s; install Paddock again", dlerror());
    dlclose(module);
    if (getgrnam(PADDOCK_GROUP) && has_users())
        return 0;
    outcome->changed = true;
    if (outcome->is_dry)
        return 0;
    return ENROLLMENT_RUN(error, "systemd-sysusers", PADDOCK_SYSUSERS_FILE);
}

bool enrollment_manager_is_masked(uid_t uid)
{
    CLEANUP(freep) char *path = text_format("/etc/systemd/system/user@%u.service", uid);
    CLEANUP(freep) char *target = realpath(path, NULL);

    return target && streq(target, "/dev/null");
}
