#include "agent/enrollment/sshd_drop_in.h"

#include "agent/enrollment/internal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#define DRAFT SSHD_DROP_IN_FOLDER "/.50-paddock.draft"
#define PID_FILE "/run/sshd.pid"

/* A Match block overrides the rest of sshd_config, so each value is the narrowest of its keyword.
 */
static const char content[] =
    "# Written once by \"paddock setup\". Edit or delete it as you like; it is not written again.\n"
    "# Every command of an account could use what one login forwards into its sandbox.\n"
    "Match Group " PADDOCK_GROUP "\n"
    "    PermitListen none\n"
    "    AllowStreamLocalForwarding no\n"
    "    AllowAgentForwarding no\n"
    "    X11Forwarding no\n";

/* Gives 1 if it was written. The folder is made for an sshd that is installed later. */
static int write_drop_in(void)
{
    struct stat status;

    if (lstat(SSHD_DROP_IN, &status) == 0)
        return 0;
    mkdir("/etc/ssh", 0755);
    mkdir(SSHD_DROP_IN_FOLDER, 0755);

    CLEANUP(closep)
    int fd = open(DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd < 0)
        return -errno;

    ssize_t written = write(fd, content, strlen(content));
    int result = written < 0 ? -errno : written != (ssize_t)strlen(content) ? -ENOSPC : 1;
    if (result > 0 && (fsync(fd) < 0 || rename(DRAFT, SSHD_DROP_IN) < 0))
        result = -errno;
    if (result < 0)
        unlink(DRAFT);
    return result;
}

/* Whether a file holds exactly this text, which is no longer than the drop-in's. */
static bool holds(const char *path, const char *text)
{
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char found[sizeof(content)];

    return fd >= 0 && read(fd, found, sizeof(found)) == (ssize_t)strlen(text) &&
           memcmp(found, text, strlen(text)) == 0;
}

/* Gives 1 if it was removed. */
static int remove_drop_in(void)
{
    if (!holds(SSHD_DROP_IN, content))
        return 0;
    return unlink(SSHD_DROP_IN) < 0 ? -errno : 1;
}

static const char *running_unit(void)
{
    static const char *const units[] = {"ssh.service", "sshd.service"};

    for (size_t i = 0; i < COUNT(units) && access("/run/systemd/system", F_OK) == 0; i++) {
        CLEANUP(freep) char *error = NULL;

        if (ENROLLMENT_RUN(&error, "systemctl", "is-active", "--quiet", units[i]) == 0)
            return units[i];
    }
    return NULL;
}

/* 0 if there is none. The file may have outlived its process. */
static pid_t running_process(void)
{
    CLEANUP(fclosep) FILE *file = fopen(PID_FILE, "re");
    char line[32];
    long pid = file && fgets(line, sizeof(line), file) ? strtol(line, NULL, 10) : 0;
    CLEANUP(freep) char *name = pid > 1 ? text_format("/proc/%ld/comm", pid) : NULL;

    return name && holds(name, "sshd\n") ? (pid_t)pid : 0;
}

/* Gives 1 if an sshd was reloaded. One that reloads a bad configuration exits. */
static int reload(char **error)
{
    const char *unit = running_unit();
    pid_t pid = unit ? 0 : running_process();

    if (!unit && pid == 0)
        return 0;
    if (ENROLLMENT_RUN(error, SSHD_PROGRAM, "-t") < 0)
        return -EINVAL;
    if (unit)
        return ENROLLMENT_RUN(error, "systemctl", "reload", unit) < 0 ? -EIO : 1;
    return kill(pid, SIGHUP) < 0 ? -errno : 1;
}

json_t *sshd_drop_in_apply(enum sshd_drop_in_wish wish)
{
    CLEANUP(freep) char *error = NULL, *problem = NULL;
    const char *action = wish == SSHD_DROP_IN_WRITE ? "written" : "removed", *fix = NULL;
    int changed = wish == SSHD_DROP_IN_WRITE    ? write_drop_in()
                  : wish == SSHD_DROP_IN_REMOVE ? remove_drop_in()
                                                : 0;
    int reloaded = changed > 0 ? reload(&error) : 0;

    if (changed < 0) {
        problem = text_format(SSHD_DROP_IN " cannot be %s: %s", action, strerror(-changed));
        fix = wish == SSHD_DROP_IN_WRITE ? "add the lines that \"paddock doctor\" names"
                                         : "remove it yourself";
    } else if (reloaded < 0) {
        problem = text_format("it was not reloaded, because %s",
                              reloaded == -EINVAL ? "\"sshd -t\" fails" : "the attempt failed");
        fix = "make \"sshd -t\" pass, and reload sshd";
    }
    return json_pack("{ss ss sb ss* ss*}", "file", SSHD_DROP_IN, "action",
                     changed > 0 ? action : "none", "reloaded", reloaded > 0, "problem", problem,
                     "fix", fix);
}
