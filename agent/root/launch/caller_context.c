#include "agent/root/launch/caller_context.h"

#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define SELINUX_ROOT "/sys/fs/selinux"
#define LIMIT_NAME_WIDTH 26

static const char *parse_limit(const char *text, rlim_t *limit)
{
    char *end;

    text += strspn(text, " ");
    if (starts_with(text, "unlimited")) {
        *limit = RLIM_INFINITY;
        return text + strlen("unlimited");
    }
    *limit = strtoull(text, &end, 10);
    return end > text ? end : NULL;
}

/* After a heading, one line for each resource, in the order of their numbers. */
int caller_context_parse_limits(const char *text, struct rlimit limits[RLIM_NLIMITS])
{
    for (int i = 0; i < RLIM_NLIMITS; i++) {
        text = strchr(text, '\n');
        if (!text || strnlen(++text, LIMIT_NAME_WIDTH) < LIMIT_NAME_WIDTH ||
            !(text = parse_limit(text + LIMIT_NAME_WIDTH, &limits[i].rlim_cur)) ||
            !(text = parse_limit(text, &limits[i].rlim_max)))
            return -EBADMSG;
    }
    return 0;
}

static int read_groups(int client, struct caller_context *caller_context)
{
    socklen_t size = 0;

    if (getsockopt(client, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno != ERANGE)
        return -errno;
    caller_context->groups = allocate(size + sizeof(gid_t), 1);
    if (getsockopt(client, SOL_SOCKET, SO_PEERGROUPS, caller_context->groups, &size) < 0)
        return -errno;
    caller_context->n_groups = size / sizeof(gid_t);
    return 0;
}

/* The line is ID:CONTROLLERS:PATH, with no controllers for version 2. */
static int open_cgroup(char *line, struct caller_context *caller_context)
{
    const char *id = strsep(&line, ":"), *name = strsep(&line, ":");
    CLEANUP(freep) char *path = NULL;
    int fd;

    if (!id || !line || caller_context->n_old_cgroups == CALLER_CONTEXT_CGROUPS_MAX)
        return -EBADMSG;
    if (*name)
        path = text_format(CGROUP_ROOT "/%s%s/cgroup.procs",
                           starts_with(name, "name=") ? name + strlen("name=") : name, line);
    else if (access(CGROUP_ROOT "/cgroup.procs", F_OK) == 0)
        path = text_format(CGROUP_ROOT "%s", line);
    else
        path = text_format(CGROUP_ROOT "/unified%s", line);
    fd = path ? open(path, (*name ? O_WRONLY : O_RDONLY | O_DIRECTORY) | O_CLOEXEC) : -1;
    if (fd < 0)
        return -errno;
    *(*name ? &caller_context->old_cgroups[caller_context->n_old_cgroups++]
            : &caller_context->cgroup) = fd;
    return 0;
}

/* Both files list the hierarchies in the same order. */
static int read_cgroups(int process, struct caller_context *caller_context)
{
    char theirs[16384], ours[sizeof(theirs)], *their_rest = theirs, *our_rest = ours, *line;
    ssize_t length = process_read(process, "cgroup", theirs, sizeof(theirs));
    int result = 0;

    if (length < 0 ||
        (length = process_read(AT_FDCWD, "/proc/self/cgroup", ours, sizeof(ours))) < 0)
        return (int)length;
    while (result == 0 && (line = strsep(&their_rest, "\n")) && *line) {
        const char *our_line = strsep(&our_rest, "\n");

        if (!our_line || !streq(line, our_line))
            result = open_cgroup(line, caller_context);
    }
    return result;
}

/*
 * The folder exists only while SELinux does; other security modules use the same calls. A caller
 * may have chosen its socket's label, or run another program since, so the two must agree.
 */
static int read_context(const struct launch *launch, struct caller_context *caller_context)
{
    char theirs[CALLER_CONTEXT_CONTEXT_MAX], ours[CALLER_CONTEXT_CONTEXT_MAX];
    socklen_t size = sizeof(caller_context->context) - 1;
    ssize_t length;

    if (access(SELINUX_ROOT, F_OK) < 0)
        return errno == ENOENT ? 0 : -errno;
    if ((length = process_read(launch->process, "attr/current", theirs, sizeof(theirs))) < 0 ||
        (length = process_read(AT_FDCWD, "/proc/self/attr/current", ours, sizeof(ours))) < 0)
        return (int)length;
    if (streq(theirs, ours))
        return 0;
    if (getsockopt(launch->client, SOL_SOCKET, SO_PEERSEC, caller_context->context, &size) < 0)
        return -errno;
    if (!streq(caller_context->context, theirs))
        return -EACCES;
    caller_context->proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return caller_context->proc < 0 ? -errno : 0;
}

int caller_context_read(const struct order *order, struct caller_context *caller_context)
{
    const struct launch *launch = &order->launch;
    char text[16384];
    int result;

    *caller_context = (struct caller_context){.cgroup = -1, .proc = -1};
    if ((result = (int)process_read(launch->process, "limits", text, sizeof(text))) < 0 ||
        (result = caller_context_parse_limits(text, caller_context->limits)) < 0 ||
        (result = (int)process_read(launch->process, "status", text, sizeof(text))) < 0 ||
        (result = read_groups(launch->client, caller_context)) < 0 ||
        (result = read_context(launch, caller_context)) < 0)
        return result;
    caller_context->umask = process_field(text, "Umask", 8, 077);
    caller_context->ignored_signals = process_field(text, "SigIgn", 16, 0);
    errno = 0;
    caller_context->nice = getpriority(PRIO_PROCESS, order->peer.pid);
    if (errno != 0)
        return -errno;
    sched_getaffinity(order->peer.pid, sizeof(caller_context->cpus), &caller_context->cpus);
    return read_cgroups(launch->process, caller_context);
}

/* Moving a process afterwards takes a lock that can cost more than the whole command. */
pid_t caller_context_fork(const struct caller_context *caller_context)
{
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = caller_context->cgroup};

    if (caller_context->cgroup < 0)
        return fork();
    return (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
}

/* Without CAP_SYS_RESOURCE a hard limit cannot rise, so the daemon's own caps it. */
static int set_limit(int resource, struct rlimit limit)
{
    struct rlimit own;

    if (setrlimit(resource, &limit) == 0)
        return 0;
    if (errno != EPERM || getrlimit(resource, &own) < 0)
        return -errno;
    if (limit.rlim_cur < own.rlim_max)
        own.rlim_cur = limit.rlim_cur;
    else
        own.rlim_cur = own.rlim_max;
    return setrlimit(resource, &own) < 0 ? -errno : 0;
}

/* At once and not at exec, which would need the program to be an entry point of that domain. */
static int assume_context(const struct caller_context *caller_context)
{
    CLEANUP(closep) int fd = -1;

    if (caller_context->proc < 0)
        return 0;
    fd = openat(caller_context->proc, "thread-self/attr/current", O_WRONLY | O_CLOEXEC);
    return fd < 0 || write(fd, caller_context->context, strlen(caller_context->context)) < 0
               ? -errno
               : 0;
}

int caller_context_assume(const struct caller_context *caller_context, const struct ucred *peer)
{
    int result = 0;

    for (size_t i = 0; i < caller_context->n_old_cgroups; i++)
        if (write(caller_context->old_cgroups[i], "0", 1) < 0)
            return -errno;
    for (int i = 0; result == 0 && i < RLIM_NLIMITS; i++)
        result = set_limit(i, caller_context->limits[i]);
    if (result < 0)
        return result;
    umask(caller_context->umask);
    setpriority(PRIO_PROCESS, 0, caller_context->nice);
    sched_setaffinity(0, sizeof(caller_context->cpus), &caller_context->cpus);
    if (setgroups(caller_context->n_groups, caller_context->groups) < 0 ||
        setresgid(peer->gid, peer->gid, peer->gid) < 0 ||
        setresuid(peer->uid, peer->uid, peer->uid) < 0)
        return -errno;
    return assume_context(caller_context);
}
