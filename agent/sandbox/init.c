/*
 * paddock-init: the first process of a frame, which lasts as long as it does. bwrap starts it as
 * root, with the mounts that stay writable as its arguments. It seals the tree, gives up its
 * capabilities and sleeps.
 */
#include "agent/sandbox/init.h"

#include "agent/base/process.h"

#include <err.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/mount.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static int change_mount(const char *path, unsigned flags, struct mount_attr change)
{
    return (int)syscall(SYS_mount_setattr, AT_FDCWD, path, flags, &change, sizeof(change));
}

/* Until the tree is private, a file system that the host mounts turns up in it, writable. */
static void seal_tree(char **writable)
{
    struct mount_attr sealed = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID,
                                .propagation = MS_PRIVATE};

    if (change_mount("/", AT_RECURSIVE, sealed) < 0)
        err(EXIT_FAILURE, "cannot make the tree read-only (this needs Linux 5.12)");
    for (; *writable; writable++)
        if (change_mount(*writable, 0, (struct mount_attr){.attr_clr = MOUNT_ATTR_RDONLY}) < 0)
            err(EXIT_FAILURE, "cannot make %s writable", *writable);
}

static void drop_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        err(EXIT_FAILURE, "cannot drop capabilities");
}

int main(int argc, char **argv)
{
    static const int lock_fd = INIT_LOCK_FD;
    struct flock lock = {.l_type = F_WRLCK};

    if (getpid() != 1)
        errx(EXIT_FAILURE, "only paddockd starts this program");
    if (fcntl(lock_fd, F_SETLK, &lock) < 0)
        err(EXIT_FAILURE, "cannot lock the sandbox's state");
    seal_tree(argv + 1);
    drop_capabilities();

    /* The kernel reaps the orphans of a process that ignores SIGCHLD, so this one never wakes. */
    signal(SIGCHLD, SIG_IGN);
    if (write(STDERR_FILENO, "", 1) != 1)
        return EXIT_FAILURE;
    process_close_others(0, &lock_fd, 1);
    for (;;)
        pause();
}
