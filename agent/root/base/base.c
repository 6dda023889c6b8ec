#include "agent/root/base/base.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/process.h"
#include "agent/lib/text.h"
#include "agent/root/base/base_state.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define KILL_PATIENCE_MS 5000

void base_freep(struct base **owner)
{
    struct base *base = *owner;

    if (!base)
        return;
    closep(&base->pidfd);
    closep(&base->root);
    closep(&base->mounts);
    closep(&base->network);
    free(base);
}

static pid_t lock_holder(int lock)
{
    struct flock holder = {.l_type = F_WRLCK};

    if (fcntl(lock, F_GETLK, &holder) < 0)
        return -errno;
    return holder.l_type == F_UNLCK || holder.l_pid <= 0 ? -ESRCH : holder.l_pid;
}

static int open_process(struct base *base)
{
    CLEANUP(closep) int process = -1;
    struct stat namespace;

    if ((process = process_open(base->pid)) < 0 ||
        (base->pidfd = (int)syscall(SYS_pidfd_open, base->pid, 0)) < 0 ||
        (base->root = openat(process, "root", O_PATH | O_CLOEXEC)) < 0 ||
        (base->mounts = openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC)) < 0 ||
        (base->network = openat(process, "ns/net", O_RDONLY | O_CLOEXEC)) < 0 ||
        fstatat(process, "ns/pid", &namespace, 0) < 0)
        return errno == ENOENT ? -ESRCH : -errno;
    base->pid_namespace = namespace.st_ino;
    return 0;
}

int base_open(int lock, uid_t uid, struct base **base)
{
    CLEANUP(base_freep) struct base *opened = allocate(1, sizeof(*opened));
    int result;

    *opened = (struct base){lock_holder(lock), -1, -1, -1, -1, .uid = uid};
    result = opened->pid < 0 ? opened->pid : open_process(opened);
    if (result < 0)
        return result;
    /* Still held by that id, so the id was not reused in between. */
    if (lock_holder(lock) != opened->pid)
        return -ESRCH;
    *base = take_ptr(&opened);
    return 0;
}

/* The account cannot rename a mount point, nor anything above these. */
static int resize(const struct base *base, const char *path, int64_t size)
{
    CLEANUP(closep) int context = (int)syscall(SYS_fspick, base->root, path + 1, FSPICK_CLOEXEC);
    /* An empty file takes about 1 KiB of the kernel's memory, which the size does not count. */
    const char *files = TEXT_OF(size / 1024 + 1024), *bytes = TEXT_OF(size);

    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "size", bytes, 0) < 0 ||
        syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "nr_inodes", files, 0) < 0 ||
        syscall(SYS_fsconfig, context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) < 0)
        return -errno;
    return 0;
}

int base_set_tmp_size(struct base *base, int64_t size)
{
    char runtime[32];
    int result;

    if (size == base->tmp_size)
        return 0;
    snprintf(runtime, sizeof(runtime), SANDBOX_RUNTIME_DIR_FORMAT, base->uid);
    if ((result = resize(base, SANDBOX_LOCK_DIR, size)) == 0)
        result = resize(base, runtime, size);
    for (size_t i = 0; result == 0 && i < OWN_FOLDER_COUNT; i++)
        if (own_folders[i].temporary)
            result = resize(base, own_folders[i].path, size);
    base->tmp_size = result == 0 ? size : 0;
    return result;
}

static bool ends_within(const struct base *base, int milliseconds)
{
    struct pollfd end = {.fd = base->pidfd, .events = POLLIN};

    return TEMP_FAILURE_RETRY(poll(&end, 1, milliseconds)) > 0;
}

bool base_is_alive(const struct base *base)
{
    return !ends_within(base, 0);
}

int base_kill(const struct base *base)
{
    if (syscall(SYS_pidfd_send_signal, base->pidfd, SIGKILL, NULL, 0) < 0 && errno != ESRCH)
        return -errno;
    return ends_within(base, KILL_PATIENCE_MS) ? 0 : -ETIMEDOUT;
}
