/* The host's side: its tools, its account files and Paddock's own users. */
#include "agent/base/paths.h"
#include "agent/enrollment/internal.h"
#include "agent/enrollment/wiring.h"
#include "agent/wire/designation.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define PASSWD_FILE "/etc/passwd"
#define LOCK_FILE PADDOCK_DATA_DIR "/enrollment.lock"

int enrollment_run(const char *const *argv, char **error)
{
    pid_t child = fork();
    int status = 0;

    if (child == 0) {
        if (clearenv() == 0 && setenv("PATH", "/usr/sbin:/usr/bin:/sbin:/bin", 1) == 0 &&
            dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
            execvp(argv[0], (char *const *)argv);
        perror(argv[0]);
        _exit(127);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return text_fail(error, -errno, "cannot run %s: %s", argv[0], strerror(errno));
    if (status != 0)
        return text_fail(error, -EIO, "%s failed; mend what it reports and try again", argv[0]);
    return 0;
}

void enrollment_warn(struct enrollment_outcome *outcome, char *text)
{
    CLEANUP(freep) char *escaped = text ? text_escape(text) : NULL;

    json_array_append_new(outcome->warnings, json_string(escaped));
    free(text);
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

/* The members of Paddock's group as the keys of an object, or NULL. */
static json_t *read_members(void)
{
    CLEANUP(fclosep) FILE *file = fopen(DESIGNATION_GROUP_FILE, "re");
    json_t *members = file ? json_object() : NULL;
    const struct group *group;

    while (members && (group = fgetgrent(file)))
        for (char **name = group->gr_mem; streq(group->gr_name, PADDOCK_GROUP) && *name; name++)
            json_object_set_new(members, *name, json_null());
    return members;
}

int enrollment_is_member(const struct account *account)
{
    json_auto_t *members = read_members();

    return members ? json_object_get(members, account->entry.pw_name) != NULL : -errno;
}

int enrollment_is_local(const struct account *account)
{
    CLEANUP(fclosep) FILE *file = fopen(PASSWD_FILE, "re");
    const struct passwd *entry;

    if (!file)
        return -errno;
    while ((entry = fgetpwent(file)))
        if (streq(entry->pw_name, account->entry.pw_name))
            return 1;
    return 0;
}

/* A member that /etc/passwd lacks is a directory's, and counts even while that is unreachable. */
json_t *enrollment_list(void)
{
    CLEANUP(fclosep) FILE *file = fopen(PASSWD_FILE, "re");
    json_auto_t *members = file ? read_members() : NULL;
    json_auto_t *names = members ? json_array() : NULL;
    const struct passwd *entry;
    const char *name;
    json_t *unused;

    while (names && (entry = fgetpwent(file))) {
        int designated = designation_check(entry, DESIGNATION_GROUP_FILE);
        CLEANUP(freep) char *escaped = text_escape(entry->pw_name);

        json_object_del(members, entry->pw_name);
        if (designated != 0 && json_array_append_new(names, json_string(escaped)) < 0)
            return NULL;
    }
    json_object_foreach (members, name, unused)
        if (json_array_append_new(names, json_string(name)) < 0)
            return NULL;
    return json_incref(names);
}

/* A module that does not load would turn every account away. */
int enrollment_prepare(struct enrollment_outcome *outcome, char **error)
{
    void *module = dlopen(wiring_system.module, RTLD_NOW | RTLD_LOCAL);

    if (!module)
        return text_fail(error, -ELIBACC, "%s; install Paddock again", dlerror());
    dlclose(module);
    if (getgrnam(PADDOCK_GROUP) && getpwnam(PADDOCK_EGRESS_USER))
        return 0;
    outcome->changed = true;
    return ENROLLMENT_RUN(error, "systemd-sysusers", PADDOCK_SYSUSERS_FILE);
}

bool enrollment_manager_is_masked(uid_t uid)
{
    CLEANUP(freep) char *path = text_format("/etc/systemd/system/user@%u.service", uid);
    CLEANUP(freep) char *target = path ? realpath(path, NULL) : NULL;

    return target && streq(target, "/dev/null");
}
