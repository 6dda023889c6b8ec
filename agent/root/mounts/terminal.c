#include "agent/root/mounts/terminal.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/identity.h"
#include "agent/root/mounts/mount.h"

#include <sys/ioctl.h>
#include <sys/stat.h>

#define PSEUDO_TERMINALS "/dev/pts"

/* The kernel hands out the lowest free number, so those below are held in the meantime. */
static int take_number(int terminals, unsigned long wanted)
{
    CLEANUP(closep) int master = openat(terminals, "ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    unsigned number;

    if (master < 0 || ioctl(master, TIOCGPTN, &number) < 0)
        return -errno;
    return number >= wanted ? take_fd(&master) : take_number(terminals, wanted);
}

/* In a devpts, only a terminal can be a mount point. The sandbox's own may have that number taken.
 */
static int make_pseudo_terminal(const char *path)
{
    CLEANUP(closep) int target = identity_open(AT_FDCWD, PSEUDO_TERMINALS, O_PATH);
    CLEANUP(closep)
    int terminals =
        mount_create("devpts", (const char *[]){"mode", "620", "ptmxmode", "666", NULL});
    int result;

    if (target < 0 || terminals < 0)
        return target < 0 ? target : terminals;
    if ((result = mount_allow_devices(terminals)) < 0 ||
        (result = mount_attach(terminals, target)) < 0)
        return result;
    return take_number(terminals, strtoul(basename(path), NULL, 10));
}

static int make_file(const char *path)
{
    if (mknod(path, S_IFREG, 0) < 0 && errno != EEXIST)
        return -errno;
    return identity_open(AT_FDCWD, path, O_PATH);
}

int terminal_name_in_view(const struct stage *stage, int view, const char *path)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    STAGE_RETURN(stage);
    CLEANUP(closep) int original = identity_open(stage->host_root, path, O_PATH);
    CLEANUP(closep) int mount = original < 0 ? original : mount_copy(original, MOUNT_ATTR_NOSUID);
    CLEANUP(closep) int holder = -1, target = -1;
    int result = mount < 0 ? mount : stage_enter(view);

    if (result < 0)
        return result;
    holder = starts_with(path, PSEUDO_TERMINALS "/") ? make_pseudo_terminal(path) : make_file(path);
    target = holder < 0 ? holder : identity_open(AT_FDCWD, path, O_PATH);
    result = target < 0 ? target : mount_attach(mount, target);
    return result < 0 ? result : take_fd(&holder);
}
