/* paddock-rounds: the holder of paddock-watch. */
#include "agent/lib/account.h"
#include "agent/lib/guard.h"
#include "agent/lib/host_sockets.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/watch.h"
#include "agent/root/hold/verbs.h"

#include <err.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/fanotify.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Where /proc has hidepid, the helper sees no process by itself. */
static int serve_list(const struct wire_message *request, struct wire_message *answer)
{
    CLEANUP(closedirp) DIR *all = opendir("/proc");
    const struct dirent *entry;
    struct stat status;

    while (all && (entry = readdir(all)))
        if (wire_number(entry->d_name) > 0 && fstatat(dirfd(all), entry->d_name, &status, 0) == 0 &&
            status.st_uid != 0)
            wire_add_format(answer, HOLD_PROCESS, "%s %u", entry->d_name, status.st_uid);
    return all ? 0 : -errno;
}

static int serve_open(const struct wire_message *request, struct wire_message *answer)
{
    static const char *const entries[] = {".", "status", "stat", "ns/pid"};
    CLEANUP(closep) int process = verbs_open_process(request);

    for (size_t i = 0; i < COUNT(entries); i++)
        verbs_lend(answer, process, entries[i], O_RDONLY);
    verbs_lend(answer, process, "exe", O_PATH);
    return 0;
}

/* The kernel takes no other folder than a process's. A pidfd would be root's. */
static int serve_kill(const struct wire_message *request, struct wire_message *answer)
{
    CLEANUP(account_freep) struct account *account = NULL;
    CLEANUP(freep) char *error = NULL;
    struct stat process;

    if (request->n_fds != 1 || fstat(request->fds[0], &process) < 0 || !S_ISDIR(process.st_mode) ||
        process.st_uid == 0 || account_find(NULL, process.st_uid, &account, &error) < 0 ||
        !account->designated)
        return -EPERM;
    return syscall(SYS_pidfd_send_signal, request->fds[0], SIGKILL, NULL, 0) < 0 ? -errno : 0;
}

static int check_policy_file(const char *path)
{
    CLEANUP(freep) char *ignored = NULL;
    struct stat file;
    CLEANUP(closep)
    int fd = stat(path, &file) == 0 && S_ISDIR(file.st_mode) ? guard_open_folder(path, 0, &ignored)
                                                             : guard_open(path, 0, &ignored);

    return fd < 0 ? fd : 0;
}

/* Only root can put a link into these folders, and `paddock apply` does. */
static int serve_read(const struct wire_message *request, struct wire_message *answer)
{
    static const char *const folders[] = {PADDOCK_POLICY_DIR, PADDOCK_LOG_DIR, WATCH_JOURNAL_DIR,
                                          WATCH_RUNTIME_JOURNAL_DIR};
    const char *path = wire_get(request, HOLD_NAME);
    bool is_within = false;
    int fd, result;

    for (size_t i = 0; path && i < COUNT(folders); i++)
        is_within |= path_is_within(path, folders[i]);
    if (!is_within || !path_is_normal(path))
        return -EACCES;
    if (path_is_within(path, PADDOCK_POLICY_DIR) && (result = check_policy_file(path)) < 0)
        return result;
    fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? -errno : wire_give_fd(answer, fd);
}

/* The helper only says whose note is out of date. What goes into it is the directory's word. */
static int serve_remember(const struct wire_message *request, struct wire_message *answer)
{
    CLEANUP(account_freep) struct account *account = NULL;
    CLEANUP(freep) char *error = NULL;
    const char *name = wire_get(request, HOLD_NAME);
    int result = name ? account_find(name, 0, &account, &error) : -EINVAL;

    return result < 0 ? result : account_remember(account);
}

static int group;

static int serve_mark(const struct wire_message *request, struct wire_message *answer)
{
    const char *path = wire_get(request, HOLD_NAME);

    return fanotify_mark(group, FAN_MARK_ADD | FAN_MARK_FILESYSTEM, FAN_CREATE, -1, path) ? -errno
                                                                                          : 0;
}

int main(void)
{
    static const struct verb verbs[] = {
        {HOLD_LIST, serve_list},
        {HOLD_OPEN, serve_open},
        {HOLD_KILL, serve_kill},
        {HOLD_READ, serve_read},
        {HOLD_REMEMBER, serve_remember},
        {HOLD_MARK, serve_mark},
        {0},
    };
    // clang-format off
    static const struct confine_rule rules[] = {
        CONFINE_READS_AND_SENDS, CONFINE_NAME_SERVICE, {"pidfd_send_signal"}, {"wait4"},
        {"openat"}, {"mkdir"}, {"mkdirat"}, {"fchmod"}, {"fsync"}, {"rename"}, {"renameat"},
        {"renameat2"}, {"unlink"}, {"unlinkat"}, {"fanotify_mark"}, {0},
    };
    // clang-format on
    int bell = open(HOST_SOCKETS_BELL, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    struct spawn_user user;
    char *error;

    if (spawn_find_user(PADDOCK_WATCH_USER, &user, &error) < 0)
        errx(EXIT_FAILURE, "%s", error);
    group = fanotify_init(FAN_CLOEXEC | FAN_NONBLOCK | FAN_REPORT_FID, O_RDONLY);
    verbs_serve(&(struct holder){verbs,
                                 1U << CAP_SYS_PTRACE | 1U << CAP_DAC_READ_SEARCH | 1U << CAP_KILL |
                                     1U << CAP_SYS_ADMIN,
                                 rules, group},
                (struct spawn){
                    .program = PADDOCK_LIBEXEC_DIR "/paddock-watch",
                    SPAWN_ARGV("paddock-watch"),
                    SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, STDERR_FILENO, WATCH_AUDIT_FD, bell, group),
                    .user = &user,
                    .death_signal = SIGKILL,
                });
}
