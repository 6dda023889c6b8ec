/* Runs bwrap, giving it only paths that root controls and only options that version 0.4 has. */
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/spawn.h"
#include "agent/lib/text.h"
#include "agent/root/base/base.h"
#include "agent/root/base/base_state.h"
#include "agent/root/base/init.h"
#include "agent/root/base/surroundings.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <mntent.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* A host that is booting can be this slow. */
#define BUILD_PATIENCE_MS 120000

/* MNT_DETACH | UMOUNT_NOFOLLOW, whose header cannot be included beside <linux/mount.h>. */
#define UNMOUNT_LAZILY (2 | 8)

struct mount_row {
    const char *option;
    const char *path;
    bool writable;
    bool optional;   /* left out if the host lacks it */
    bool for_logins; /* only the shell and the PAM module need it */
};

/* After the sandbox's own folders. */
static const struct mount_row mounts[] = {
    {NULL, "/dev/pts", true},
    {"--mqueue", "/dev/mqueue", true},
    {"--tmpfs", SANDBOX_LOCK_DIR, true},
    /* The folder, not the socket, which a restarted daemon makes anew. */
    {"--ro-bind", PADDOCK_RUN_DIR, .for_logins = true},
    {"--ro-bind", "/run/systemd/userdb", false, true},
    {"--ro-bind", "/dev/log", false, true},
    /* For a PAM caller, which is still root. The file's mode keeps the account out. */
    {"--bind", "/run/utmp", true, true, true},
};

#define ROWS_MAX (OWN_FOLDER_COUNT + COUNT(mounts) + 1)

struct command_line {
    const char *argv[3 * ROWS_MAX + 16];
    size_t count;
    const char *writable[ROWS_MAX + 1]; /* ends with NULL */
    char runtime_dir[32];
};

static void add(struct command_line *line, const char *argument)
{
    line->argv[line->count++] = argument;
}

static bool is_wanted(const struct mount_row *row, const struct base_options *options)
{
    if (row->for_logins && options->in_user_namespace)
        return false;
    return !row->optional || access(row->path, F_OK) == 0;
}

static void plan(struct command_line *line, const struct base_options *options, bool host_proc)
{
    static const char *const fixed[] = {
        "--unshare-pid", "--unshare-net", "--unshare-ipc", "--as-pid-1", "--ro-bind", "/", "/"};
    struct mount_row rows[ROWS_MAX];
    size_t count = 0;

    for (const struct own_folder *own = own_folders; own < own_folders + OWN_FOLDER_COUNT; own++)
        rows[count++] = (struct mount_row){
            host_proc && streq(own->path, "/proc") ? "--bind" : own->option, own->path, true};

    for (size_t i = 0; i < COUNT(mounts); i++)
        if (is_wanted(&mounts[i], options))
            rows[count++] = mounts[i];
    snprintf(line->runtime_dir, sizeof(line->runtime_dir), SANDBOX_RUNTIME_DIR_FORMAT,
             options->uid);
    rows[count++] = (struct mount_row){"--tmpfs", line->runtime_dir, true};

    line->count = 0;
    add(line, options->bwrap);
    for (size_t i = 0; i < COUNT(fixed); i++)
        add(line, fixed[i]);
    for (const struct mount_row *row = rows; row < rows + count; row++) {
        if (!row->option)
            continue;
        add(line, row->option);
        add(line, options->task_run_dir && streq(row->path, PADDOCK_RUN_DIR) ? options->task_run_dir
                                                                             : row->path);
        if (strstr(row->option, "bind"))
            add(line, row->path);
    }
    add(line, INIT_PROGRAM);
    add(line, NULL);
    for (size_t i = 0, kept = 0; i < count; i++)
        if (rows[i].writable)
            line->writable[kept++] = rows[i].path;
}

static bool is_covered(const struct mntent *mount)
{
    const char *path = mount->mnt_dir;

    return (starts_with(path, "/run/") || starts_with(path, "/tmp/") ||
            starts_with(path, "/var/tmp/")) &&
           !starts_with(path, PADDOCK_RUN_DIR) && !starts_with(path, "/run/systemd") &&
           !streq(mount->mnt_type, "tmpfs") && !streq(mount->mnt_type, "nsfs");
}

/* A disk mounted below one of the base's own folders would stay in use, and out of reach. */
static int leave_covered_mounts(void *unused)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    bool apart = false;

    for (const struct mntent *entry; table && (entry = getmntent(table));) {
        if (is_covered(entry) && !apart)
            apart = unshare(CLONE_NEWNS) == 0 &&
                    syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
        if (is_covered(entry) && apart)
            syscall(SYS_umount2, entry->mnt_dir, UNMOUNT_LAZILY);
    }
    if (table)
        endmntent(table);
    return 0;
}

/* Whether the ready byte came. If not, `said` has what bwrap had to say. */
static bool await_ready(pid_t bwrap, int output, char *said, size_t size)
{
    /* If bwrap is killed early, its child waits for it for ever, and keeps the pipe open. */
    CLEANUP(closep) int ended = (int)syscall(SYS_pidfd_open, bwrap, 0);
    struct pollfd events[] = {{output, POLLIN}, {ended, POLLIN}};
    size_t length = 0;
    ssize_t got;

    while (length < size - 1 &&
           TEMP_FAILURE_RETRY(poll(events, COUNT(events), BUILD_PATIENCE_MS)) > 0 &&
           events[0].revents && (got = read(output, said + length, size - 1 - length)) > 0) {
        length += got;
        if (said[length - 1] == '\0')
            return true;
    }
    while (length > 0 && said[length - 1] == '\n')
        length--;
    said[length] = '\0';
    return false;
}

/* Gives bwrap's id. Its end takes a while, and the caller reaps it. */
static int run_bwrap(const struct base_options *options, const struct command_line *line, int lock,
                     char **error)
{
    CLEANUP(closep) int output = -1;
    CLEANUP(closep)
    int kept = options->task_run_dir ? open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC) : SPAWN_NULL;
    char said[512];
    int ends[2];
    bool ready;
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return text_fail(error, -errno, "cannot start bwrap: %m");
    output = ends[0];
    pid = spawn(&(struct spawn){
        .argv = line->argv,
        .fds = {SPAWN_NULL, SPAWN_NULL, ends[1], [INIT_LOCK_FD] = lock,
                SPAWN_NULL, [INIT_KEPT_FD] = kept},
        .n_fds = INIT_KEPT_FD + (kept >= 0),
        .call = leave_covered_mounts,
    });
    closep(&ends[1]);
    if (pid < 0)
        return text_fail(error, pid, "cannot start bwrap: %m");

    if (options->meanwhile)
        options->meanwhile(options->data);
    /* Once the base stands, bwrap itself would only wait for its end. */
    ready = await_ready(pid, output, said, sizeof(said));
    kill(ready ? pid : -pid, SIGKILL);
    if (ready)
        return pid;
    spawn_wait(pid);
    return text_fail(error, strstr(said, "mount proc") ? -EPERM : -EIO,
                     "bwrap could not build the sandbox: %s", *said ? said : "it gave no reason");
}

static int change_mount(const char *path, unsigned flags, struct mount_attr change)
{
    return syscall(SYS_mount_setattr, AT_FDCWD, path, flags, &change, sizeof(change)) < 0 ? -errno
                                                                                          : 0;
}

/* Until the tree is private, a file system that the host mounts turns up in it, writable. */
static int seal(const struct base *base, const char *const *writable)
{
    CLEANUP(closep) int host = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    struct mount_attr sealed = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID,
                                .propagation = MS_PRIVATE};
    int result;

    if (host < 0 || setns(base->mounts, CLONE_NEWNS) < 0)
        return -errno;
    result = change_mount("/", AT_RECURSIVE, sealed);
    for (; result == 0 && *writable; writable++)
        result = change_mount(*writable, 0, (struct mount_attr){.attr_clr = MOUNT_ATTR_RDONLY});
    /* Root must not go on to take the sandbox's files for the host's. */
    if (setns(host, CLONE_NEWNS) < 0)
        abort();
    return result;
}

/* By name, which is safe while nothing of the account's has entered. */
static int populate(const struct base *base, const struct base_options *options)
{
    const char *files = &SANDBOX_FILES_DIR[1];
    CLEANUP(closep) int folder = -1;
    char runtime[32], users[32] = "";

    for (size_t i = 0; i < OWN_FOLDER_COUNT; i++)
        if (own_folders[i].temporary && fchmodat(base->root, own_folders[i].path + 1, 01777, 0) < 0)
            return -errno;
    snprintf(runtime, sizeof(runtime), SANDBOX_RUNTIME_DIR_FORMAT, options->uid);
    if (fchmodat(base->root, &SANDBOX_LOCK_DIR[1], 01777, 0) < 0 ||
        fchmodat(base->root, runtime + 1, 0700, 0) < 0 ||
        (!options->in_user_namespace &&
         fchownat(base->root, runtime + 1, options->uid, options->gid, 0) < 0) ||
        mkdirat(base->root, files, 0755) < 0 || fchmodat(base->root, files, 0755, 0) < 0 ||
        (folder = openat(base->root, files, O_PATH | O_CLOEXEC)) < 0)
        return -errno;
    if (!options->in_user_namespace &&
        (readlink("/proc/self/ns/user", users, sizeof(users) - 1) < 0 ||
         symlinkat(users, base->root, &SANDBOX_USERS_LINK[1]) < 0))
        return -errno;
    return surroundings_write_files(folder);
}

static bool only_root_writes(const struct stat *file)
{
    return file->st_uid == 0 && (!(file->st_mode & 022) || (file->st_mode & S_ISVTX));
}

int base_check_bwrap(const char *path, char **error)
{
    struct stat file;

    if (stat(path, &file) < 0)
        return text_fail(error, -errno,
                         "cannot use bwrap at %s: %m; install bubblewrap or set sandbox.bwrapPath",
                         path);
    if (!S_ISREG(file.st_mode) || !(file.st_mode & S_IXUSR) || (file.st_mode & S_ISVTX) ||
        !only_root_writes(&file))
        return text_fail(error, -EACCES,
                         "cannot use bwrap at %s: it must be a program that only root can change",
                         path);
    return 0;
}

static int check_folders(const char *bwrap, char **error)
{
    CLEANUP(freep) char *path = copy_text(bwrap);
    struct stat folder;

    for (char *slash; (slash = strrchr(path, '/')) && slash > path;) {
        *slash = '\0';
        if (stat(path, &folder) < 0 || !only_root_writes(&folder))
            return text_fail(error, -EACCES,
                             "cannot use bwrap at %s: only root may be able to change %s", bwrap,
                             path);
    }
    return 0;
}

int base_build(int state, const struct base_options *options, struct base **base, char **error)
{
    CLEANUP(base_freep) struct base *built = NULL;
    CLEANUP(closep) int lock = -1;
    struct command_line line = {0};
    struct base_mark mark = {BASE_OWN_PROC, BASE_FORMAT};
    /* In a user namespace bwrap has no more rights than its caller. */
    int result = options->in_user_namespace ? 0 : check_folders(options->bwrap, error), bwrap;

    if (result < 0)
        return result;
    unlinkat(state, BASE_LOCK_FILE, 0);
    lock = openat(state, BASE_LOCK_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (lock < 0)
        return text_fail(error, -errno, "cannot write to " PADDOCK_STATE_DIR ": %m");
    plan(&line, options, false);
    result = run_bwrap(options, &line, lock, error);
    if (result == -EPERM && options->allow_host_proc) {
        free(take_ptr(error));
        mark.proc = BASE_HOST_PROC;
        plan(&line, options, true);
        result = run_bwrap(options, &line, lock, error);
    }
    if ((bwrap = result) < 0)
        return result;

    result = base_open(lock, options->uid, &built);
    if (result == 0 && (result = seal(built, line.writable)) == 0 &&
        (result = populate(built, options)) == 0 &&
        pwrite(lock, &mark, sizeof(mark), 0) != sizeof(mark))
        result = -errno;
    spawn_wait(bwrap);
    if (result < 0 || !built) {
        if (built)
            base_kill(built);
        return text_fail(error, result, "cannot finish the sandbox: %m%s",
                         result == -ENOSYS ? "; Linux 5.12 is needed" : "");
    }
    built->host_proc = mark.proc == BASE_HOST_PROC;
    *base = take_ptr(&built);
    return 0;
}
