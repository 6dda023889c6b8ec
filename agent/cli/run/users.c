#include "agent/cli/run/users.h"

#include "agent/lib/cleanup.h"

#include <fcntl.h>
#include <sched.h>

static int write_setting(const char *path, const char *text)
{
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CLOEXEC);

    return fd < 0 || write(fd, text, strlen(text)) < 0 ? -errno : 0;
}

int users_unshare(uid_t uid, gid_t gid)
{
    char users[32], groups[32];
    int result;

    snprintf(users, sizeof(users), "%u %u 1", uid, geteuid());
    snprintf(groups, sizeof(groups), "%u %u 1", gid, getegid());
    if (unshare(CLONE_NEWUSER) < 0)
        return -errno;
    result = write_setting("/proc/self/setgroups", "deny");
    if (result == 0)
        result = write_setting("/proc/self/gid_map", groups);
    return result < 0 ? result : write_setting("/proc/self/uid_map", users);
}
