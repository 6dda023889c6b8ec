#include "agent/root/task/store.h"

#include "agent/lib/spawn.h"
#include "agent/lib/text.h"
#include "agent/root/base/init.h"
#include "agent/root/mounts/mount.h"

#include <linux/magic.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#define TRASH PADDOCK_TASKS_DIR "/trash"

char *task_path(const struct broker *broker, const char *name, const char *entry)
{
    return text_format(PADDOCK_TASKS_DIR "/%u.%s/%s/%s", broker->uid, identity_name(broker), name,
                       entry);
}

bool task_has(const struct broker *broker, const char *name, const char *entry, struct stat *status)
{
    CLEANUP(freep) char *path = task_path(broker, name, entry);

    return lstat(path, status ? status : &(struct stat){0}) == 0;
}

void task_list(const struct broker *broker, struct list *names)
{
    CLEANUP(freep) char *path = task_path(broker, "", "");
    CLEANUP(closedirp) DIR *all = opendir(path);

    for (const struct dirent *entry; all && (entry = readdir(all));)
        if (task_is_name(entry->d_name))
            list_add(names, entry->d_name);
    list_sort(names);
}

/* find also deletes what a crash has left there. */
int task_drop(const struct broker *broker, const char *name, const char *entry)
{
    CLEANUP(freep) char *path = task_path(broker, name, entry);
    CLEANUP(freep)
    char *away = text_format(TRASH "/%d-%ju", getpid(), (uintmax_t)clock_now(CLOCK_REALTIME));

    mkdir(TRASH, 0700);
    if (rename(path, away) < 0)
        return errno == ENOENT ? 0 : -errno;
    spawn(&(struct spawn){SPAWN_ARGV("find", (TRASH), "-mindepth", "1", "-delete"),
                          SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, SPAWN_NULL), .orphan = true});
    return 0;
}

int task_enter(struct broker *broker)
{
    CLEANUP(base_freep) struct base *base = NULL;
    CLEANUP(closep) int kept = -1;
    struct task *task = broker->task;
    char path[48];

    closep(&task->files);
    if (base_adopt(broker->state, broker->uid, &base) == 0) {
        snprintf(path, sizeof(path), "/proc/%d/fd/%d", base->pid, INIT_KEPT_FD);
        kept = open(path, O_RDONLY | O_CLOEXEC);
        return base_is_alive(base) ? stage_enter(kept) : -ESRCH;
    }
    if (setns(task->host, CLONE_NEWNS) < 0 || unshare(CLONE_NEWNS) < 0 ||
        syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        abort(); /* or the layer would be mounted on the host */
    return 0;
}

static int run(const char *const *argv, char **error)
{
    CLEANUP(closep) int far = -1, near = spawn_channel(&far);
    char said[256] = "";

    if (spawn_wait(spawn(&(struct spawn){.argv = argv, SPAWN_FDS(SPAWN_NULL, SPAWN_NULL, far)})) ==
        0)
        return 0;
    recv(near, said, sizeof(said) - 1, MSG_DONTWAIT);
    return text_fail(error, -ENOTSUP, "limits.disk cannot be enforced: %.*s",
                     (int)strcspn(said, "\n"), said);
}

/* mount gives a file the loop device that it has already, so it is never mounted twice over. */
int task_open_files(struct broker *broker, char **error)
{
    struct task *task = broker->task;
    CLEANUP(freep) char *path = task_path(broker, task->name, TASK_FILES);
    CLEANUP(freep) char *disk = task_path(broker, task->name, TASK_DISK);
    CLEANUP(closep) int point = open(path, O_PATH | O_CLOEXEC);

    if (task->files >= 0)
        return 0;
    if (!mount_is_root(point) && access(disk, F_OK) == 0 &&
        run((const char *[]){"mount", "-n", "-text4", "-oloop,nosuid,nodev,noinit_itable,discard",
                             disk, path, NULL},
            error) < 0)
        return -ENOTSUP;
    task->files = open(path, O_RDONLY | O_CLOEXEC);
    return task->files < 0 ? text_fail(error, -errno, "cannot open %s: %m", path) : 0;
}

static int make_disk(const struct broker *broker, int folder, off_t size, char **error)
{
    CLEANUP(freep) char *path = task_path(broker, broker->task->name, TASK_DISK);
    CLEANUP(closep) int fd = openat(folder, TASK_DISK, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0 || ftruncate(fd, size) < 0)
        return text_fail(error, -errno, "limits.disk cannot be enforced: %s: %m", path);
    return run((const char *[]){"mkfs.ext4", "-qm0", "-i8192",
                                "-Elazy_itable_init,lazy_journal_init,nodiscard", path, NULL},
               error);
}

int task_make(struct broker *broker, char **error)
{
    struct task *task = broker->task;
    CLEANUP(freep) char *path = task_path(broker, task->name, "");
    CLEANUP(closep) int folder = open(path, O_PATH | O_CLOEXEC);
    off_t size = (off_t)wire_get_bits(&broker->policy.terms, POLICY_DISK);
    struct statfs system;
    int result;

    if (task_has(broker, task->name, TASK_BEGAN, NULL))
        return 0;
    closep(&task->files);
    task_drop(broker, task->name, TASK_WORK);
    unlinkat(folder, TASK_APPLIED, 0);
    if (mkdirat(folder, TASK_WORK, 0700) < 0 || mkdirat(folder, TASK_FILES, 0755) < 0 ||
        mkdirat(folder, TASK_NOTES, 0700) < 0 ||
        fchownat(folder, TASK_NOTES, broker->uid, -1, 0) < 0)
        return text_fail(error, -errno, "cannot write to %s: %m", path);
    if ((size > 0 && (result = make_disk(broker, folder, size, error)) < 0) ||
        (result = task_open_files(broker, error)) < 0)
        return result;
    if (fstatfs(task->files, &system) < 0 || system.f_type == OVERLAYFS_SUPER_MAGIC ||
        fsetxattr(task->files, "user.paddock", "", 0, 0) < 0)
        return text_fail(error, -ENOTSUP,
                         PADDOCK_TASKS_DIR " cannot keep an overlay; mount a local file system "
                                           "with extended attributes there, or set limits.disk");
    if (mkdirat(task->files, LAYER_ROOTS, 0755) < 0 ||
        mknodat(folder, TASK_BEGAN, S_IFREG | 0400, 0) < 0)
        return text_fail(error, -errno, "cannot write to %s: %m", path);
    return 0;
}
