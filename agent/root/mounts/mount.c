#include "agent/root/mounts/mount.h"

#include "agent/lib/cleanup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* <sys/mount.h> cannot be included beside <linux/mount.h>, and older ones lack these calls. */
#define DETACH 2
#define NO_FOLLOW 8

static int checked(long result)
{
    return result < 0 ? -errno : (int)result;
}

static int set_attributes(int mount, struct mount_attr attributes)
{
    attributes.propagation = MS_PRIVATE;
    return checked(syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
                           sizeof(attributes)));
}

static int copy(int source, unsigned flags, struct mount_attr attributes)
{
    CLEANUP(closep)
    int mount = checked(
        syscall(SYS_open_tree, source, "", flags | OPEN_TREE_CLONE | O_CLOEXEC | AT_EMPTY_PATH));
    int result = mount < 0 ? mount : set_attributes(mount, attributes);

    return result < 0 ? result : take_fd(&mount);
}

int mount_copy(int source, unsigned attributes)
{
    return copy(source, AT_RECURSIVE, (struct mount_attr){.attr_set = attributes});
}

int mount_copy_alone(int source, unsigned attributes)
{
    int mount = copy(source, 0, (struct mount_attr){.attr_set = attributes});

    /* In a user namespace, the mounts that it inherited cannot be taken apart. */
    return mount == -EINVAL ? mount_copy(source, attributes) : mount;
}

int mount_copy_writable(int source)
{
    return copy(source, 0, (struct mount_attr){.attr_clr = MOUNT_ATTR_RDONLY});
}

int mount_create(const char *type, const char *const *options)
{
    CLEANUP(closep) int context = checked(syscall(SYS_fsopen, type, FSOPEN_CLOEXEC));

    if (context < 0)
        return context;
    for (; *options; options += 2)
        if (syscall(SYS_fsconfig, context, options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
                    options[0], options[1], 0) < 0)
            return -errno;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -errno;
    return checked(syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_PLAIN));
}

int mount_restrict(int mount, unsigned attributes)
{
    return set_attributes(mount, (struct mount_attr){.attr_set = attributes});
}

int mount_map(int mount, int map)
{
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = map};
    int result = map < 0 ? -EINVAL : set_attributes(mount, attributes);

    /* EPERM: it has a map already, or is not this user namespace's. */
    return result == -EINVAL || result == -EPERM ? 0 : result < 0 ? result : 1;
}

int mount_attach(int mount, int target)
{
    return checked(syscall(SYS_move_mount, mount, "", target, "",
                           MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
}

int mount_allow_devices(int mount)
{
    return set_attributes(mount, (struct mount_attr){.attr_clr = MOUNT_ATTR_NODEV});
}

int mount_detach(int folder, const char *name, bool even_in_use)
{
    if (fchdir(folder) < 0)
        return -errno;
    return checked(syscall(SYS_umount2, name, NO_FOLLOW | (even_in_use ? DETACH : 0)));
}

int mount_forget_names(int mount)
{
    CLEANUP(closep)
    int context = checked(syscall(SYS_fspick, mount, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH));

    if (context < 0)
        return context;
    return checked(syscall(SYS_fsconfig, context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0));
}

bool mount_is_root(int fd)
{
    struct statx status;

    return statx(fd, "", AT_EMPTY_PATH, 0, &status) == 0 &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

int mount_id(int fd)
{
    struct statx status;

    /* It comes unasked. Someone else's FUSE mount would refuse any request. */
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0)
        return -errno;
    return (int)status.stx_mnt_id;
}
