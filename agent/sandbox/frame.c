#include "agent/sandbox/frame.h"

#include "agent/base/cleanup.h"
#include "agent/sandbox/frame_state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/mount.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define KILL_PATIENCE_MS 5000

void frame_free(struct frame *frame)
{
    if (!frame)
        return;
    closep(&frame->pidfd);
    closep(&frame->root);
    closep(&frame->mounts);
    closep(&frame->network);
    free(frame);
}

void frame_freep(struct frame **frame)
{
    frame_free(*frame);
}

static pid_t lock_holder(int lock)
{
    struct flock holder = {.l_type = F_WRLCK};

    if (fcntl(lock, F_GETLK, &holder) < 0)
        return -errno;
    return holder.l_type == F_UNLCK || holder.l_pid <= 0 ? -ESRCH : holder.l_pid;
}

static int open_process(struct frame *frame)
{
    CLEANUP(closep) int process = -1;
    struct stat namespace;
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d", frame->pid);
    if ((process = open(path, O_PATH | O_CLOEXEC)) < 0 ||
        (frame->pidfd = (int)syscall(SYS_pidfd_open, frame->pid, 0)) < 0 ||
        (frame->root = openat(process, "root", O_PATH | O_CLOEXEC)) < 0 ||
        (frame->mounts = openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC)) < 0 ||
        (frame->network = openat(process, "ns/net", O_RDONLY | O_CLOEXEC)) < 0 ||
        fstatat(process, "ns/pid", &namespace, 0) < 0)
        return errno == ENOENT ? -ESRCH : -errno;
    frame->pid_namespace = namespace.st_ino;
    return 0;
}

int frame_open(int lock, uid_t uid, struct frame **frame)
{
    CLEANUP(frame_freep) struct frame *opened = malloc(sizeof(*opened));
    int result;

    if (!opened)
        return -ENOMEM;
    *opened = (struct frame){lock_holder(lock), -1, -1, -1, -1, .uid = uid};
    result = opened->pid < 0 ? opened->pid : open_process(opened);
    if (result < 0)
        return result;
    /* Still held by that id, so the id was not reused in between. */
    if (lock_holder(lock) != opened->pid)
        return -ESRCH;
    *frame = take_ptr(&opened);
    return 0;
}

int frame_adopt(int state, uid_t uid, struct frame **frame)
{
    CLEANUP(closep) int lock = openat(state, FRAME_LOCK_FILE, O_RDWR | O_CLOEXEC);
    CLEANUP(frame_freep) struct frame *found = NULL;
    char mark;
    int result;

    if (lock < 0)
        return errno == ENOENT ? -ESRCH : -errno;
    result = frame_open(lock, uid, &found);
    if (result < 0)
        return result;
    if (pread(lock, &mark, 1, 0) != 1) {
        result = frame_kill(found);
        return result < 0 ? result : -ESRCH;
    }
    found->host_proc = mark == FRAME_HOST_PROC;
    *frame = take_ptr(&found);
    return 0;
}

/* The account cannot rename a mount point, nor anything above these. */
static int resize(const struct frame *frame, const char *path, int64_t size)
{
    CLEANUP(closep) int context = (int)syscall(SYS_fspick, frame->root, path + 1, FSPICK_CLOEXEC);
    char bytes[24], files[24];

    snprintf(bytes, sizeof(bytes), "%" PRId64, size);
    /* An empty file takes about 1 KiB of the kernel's memory, which the size does not count. */
    snprintf(files, sizeof(files), "%" PRId64, size / 1024 + 1024);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "size", bytes, 0) < 0 ||
        syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "nr_inodes", files, 0) < 0 ||
        syscall(SYS_fsconfig, context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) < 0)
        return -errno;
    return 0;
}

int frame_set_tmp_size(struct frame *frame, int64_t size)
{
    char runtime[32];
    const char *const folders[] = {"/tmp", "/var/tmp", "/dev/shm", runtime};
    int result = 0;

    if (size == frame->tmp_size)
        return 0;
    snprintf(runtime, sizeof(runtime), FRAME_RUNTIME_DIR_FORMAT, frame->uid);
    for (size_t i = 0; result == 0 && i < COUNT(folders); i++)
        result = resize(frame, folders[i], size);
    frame->tmp_size = result == 0 ? size : 0;
    return result;
}

static bool ends_within(const struct frame *frame, int milliseconds)
{
    struct pollfd end = {.fd = frame->pidfd, .events = POLLIN};

    return TEMP_FAILURE_RETRY(poll(&end, 1, milliseconds)) > 0;
}

bool frame_is_alive(const struct frame *frame)
{
    return !ends_within(frame, 0);
}

int frame_kill(const struct frame *frame)
{
    if (syscall(SYS_pidfd_send_signal, frame->pidfd, SIGKILL, NULL, 0) < 0 && errno != ESRCH)
        return -errno;
    return ends_within(frame, KILL_PATIENCE_MS) ? 0 : -ETIMEDOUT;
}
