#include "agent/root/mounts/stage.h"

#include "agent/lib/identity.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/root/mounts/mount.h"
#include "agent/root/mounts/reserve.h"

#include <linux/magic.h>
#include <sched.h>
#include <sys/vfs.h>

int stage_enter(int namespace)
{
    return setns(namespace, CLONE_NEWNS) < 0 ? -errno : 0;
}

void stage_return(const struct stage *const *stage)
{
    int saved = errno;

    /* Root must not go on to take the sandbox's files for the host's. */
    if (stage_enter((*stage)->host) < 0)
        abort();
    errno = saved;
}

int stage_new_namespace(const struct stage *stage)
{
    STAGE_RETURN(stage);
    CLEANUP(closep) int root = -1;
    int result = stage_enter(stage->mirror);

    if (result < 0)
        return result;
    if (unshare(CLONE_NEWNS) < 0 || (root = open("/", O_PATH | O_CLOEXEC)) < 0)
        return -errno;
    result = mount_restrict(root, 0);
    if (result == 0 && (result = openat(stage->proc, "self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)
        return -errno;
    return result;
}

/* The staging folder has no permission bits and is read-only, so that not even its owner can open
 * it up. */
static int make_staging_folder(const struct stage *stage)
{
    CLEANUP(closep) int folder = identity_open(stage->base_root, "/run/sandbox", O_PATH);
    CLEANUP(closep) int writable = -1, target = -1, mount = -1;
    int result;

    if (faccessat(stage->base_root, &STAGE_FOLDER[1], F_OK, 0) == 0)
        return 0;
    writable = folder < 0 ? folder : mount_copy_writable(folder);
    if (writable < 0)
        return writable;
    if (mkdirat(writable, "views", 0755) < 0 && errno != EEXIST)
        return -errno;
    target = identity_open(folder, "views", O_PATH);
    mount = target < 0 ? target : mount_create("tmpfs", (const char *[]){"mode", "755", NULL});
    if (mount < 0)
        return mount;
    if (mkdirat(mount, "vault", 0) < 0 || mkdirat(mount, "vault/store", 0) < 0 ||
        mkdirat(mount, "vault/home", 0) < 0)
        return -errno;
    result = mount_restrict(mount, MOUNT_READ_ONLY);
    return result < 0 ? result : mount_attach(mount, target);
}

static int open_base(struct stage *stage)
{
    STAGE_RETURN(stage);
    int result = stage_enter(stage->base);

    if (result < 0)
        return result;
    stage->base_root = open("/", O_PATH | O_CLOEXEC);
    return stage->base_root < 0 ? -errno : make_staging_folder(stage);
}

int stage_open(struct stage *stage, int base, char **error)
{
    int result;

    *stage = (struct stage){-1, -1, -1, -1, -1, -1, -1, -1};
    if ((stage->base = fcntl(base, F_DUPFD_CLOEXEC, 0)) < 0 ||
        (stage->host_root = open("/", O_PATH | O_CLOEXEC)) < 0 ||
        (stage->proc = open("/proc", O_PATH | O_CLOEXEC)) < 0 ||
        (stage->host = openat(stage->proc, "self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)
        result = -errno;
    else
        result = open_base(stage);
    if (result < 0)
        return text_fail(error, result, "cannot prepare the sandbox for file rules: %m%s",
                         result == -ENOSYS ? "; Linux 5.12 is needed" : "");
    return 0;
}

void stage_close(struct stage *stage)
{
    closep(&stage->host);
    closep(&stage->base);
    closep(&stage->host_root);
    closep(&stage->base_root);
    closep(&stage->mirror);
    closep(&stage->mirror_root);
    closep(&stage->map);
    closep(&stage->proc);
}

/* An overlay, such as a container's or a live system's root, cannot hold another's upper layer. */
static int open_homes(const struct settings_account *account)
{
    CLEANUP(closep) int lasting = reserve_open_data("homes"), state = -1;
    struct statfs system;

    if (lasting < 0 || fstatfs(lasting, &system) < 0 || system.f_type != OVERLAYFS_SUPER_MAGIC)
        return take_fd(&lasting);
    fprintf(stderr,
            "paddockd: warning: " PADDOCK_DATA_DIR
            " is on an overlay, so the private home of uid %u "
            "is kept in " PADDOCK_STATE_DIR " and lost at a reboot; mount a volume there\n",
            account->uid);
    state = open(PADDOCK_STATE_DIR, O_PATH | O_CLOEXEC);
    return state < 0 ? -errno : identity_make_folder(state, "homes", 0700);
}

/* A task's is one more layer, over the account's own. */
static int create_home(const struct settings_account *account, int real_home, int task_files)
{
    CLEANUP(closep) int all = open_homes(account);
    CLEANUP(closep) int own = all < 0 ? all : identity_make_folder(all, account->name, 0700);
    CLEANUP(closep) int shared = own < 0 ? own : identity_make_folder(own, "upper", 0700);
    int top = task_files >= 0 ? task_files : own;
    CLEANUP(closep) int upper = shared < 0 ? shared : identity_make_folder(top, "upper", 0700);
    CLEANUP(closep) int work = upper < 0 ? upper : identity_make_folder(top, "work", 0700);
    CLEANUP(freep)
    char *lower =
        text_format("%s:%s", identity_fd_path(shared).text, identity_fd_path(real_home).text);
    struct stat status;

    if (work < 0)
        return work;
    if (fstat(real_home, &status) < 0 || fchown(upper, account->uid, account->gid) < 0 ||
        fchmod(upper, (status.st_mode & 0777) | S_IRWXU) < 0)
        return -errno;
    /* With an index, the kernel would refuse the layers once the real home has moved. */
    return mount_create(
        "overlay",
        (const char *[]){"lowerdir", task_files >= 0 ? lower : strchr(lower, ':') + 1, "upperdir",
                         identity_fd_path(upper).text, "workdir", identity_fd_path(work).text,
                         "index", "off", "metacopy", "off", "redirect_dir", "off", NULL});
}

int stage_prepare_home(const struct stage *stage, const struct settings_account *account,
                       int real_home, int task_files, char **error)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    STAGE_RETURN(stage);
    CLEANUP(closep) int target = identity_open(stage->base_root, STAGE_HOME, O_PATH), mount = -1;
    int result;

    if (mount_is_root(target))
        return 0;
    mount = target < 0 ? target : create_home(account, real_home, task_files);
    result = mount < 0 ? mount : stage_enter(stage->base);
    if (result == 0)
        result = mount_attach(mount, target);
    if (result < 0)
        return text_fail(error, result,
                         "cannot mount the private home: %m; privateHome needs overlayfs, and "
                         "%s on a local file system that is not an overlay itself",
                         PADDOCK_DATA_DIR);
    return 0;
}

void stage_refresh_home(const struct stage *stage)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(closep) int home = identity_open(stage->base_root, STAGE_HOME, O_PATH);

    if (mount_is_root(home))
        mount_forget_names(home);
}
