#include "agent/root/mounts/mirror.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/root/mounts/id_map.h"
#include "agent/root/mounts/mount.h"

#include <sched.h>
#include <sys/syscall.h>

/* What the new root is made of. /var is here because the base's /var/tmp may lie on it. */
struct parts {
    int root, var;
    int own[OWN_FOLDER_COUNT];
};

static void parts_done(struct parts *parts)
{
    closep(&parts->root);
    closep(&parts->var);
    for (size_t i = 0; i < OWN_FOLDER_COUNT; i++)
        closep(&parts->own[i]);
}

int mirror_copy(const struct stage *stage, int source)
{
    CLEANUP(closep) int mount = mount_copy_alone(source, MOUNT_READ_ONLY);
    int result = mount < 0 ? mount : mount_map(mount, stage->map);

    return result < 0 ? result : take_fd(&mount);
}

static int attach_at(int root, const char *path, int mount)
{
    CLEANUP(closep) int target = mount < 0 ? mount : identity_open(root, path, O_PATH);

    return target < 0 ? target : mount_attach(mount, target);
}

/* In a copy of the base's namespace. The old root ends up on top of the new one, and then goes. */
static int change_root(struct parts *parts, bool has_var)
{
    CLEANUP(closep) int old = open("/", O_PATH | O_CLOEXEC);
    int result;

    for (size_t i = 0; i < OWN_FOLDER_COUNT; i++) {
        CLEANUP(closep) int folder = identity_open(old, own_folders[i].path, O_PATH);

        parts->own[i] = folder < 0 ? folder : mount_copy(folder, 0);
    }
    if ((result = attach_at(old, STAGE_STORE, parts->root)) == 0 && has_var)
        result = attach_at(parts->root, "/var", parts->var);
    for (size_t i = 0; result == 0 && i < OWN_FOLDER_COUNT; i++) {
        CLEANUP(freep) char *parent = path_parent(own_folders[i].path);

        if (!path_own_folder(parent))
            result = attach_at(parts->root, own_folders[i].path, parts->own[i]);
    }
    if (result == 0 && (fchdir(parts->root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0))
        return -errno;
    return result < 0 ? result : mount_detach(parts->root, ".", true);
}

int mirror_take_current(struct stage *stage)
{
    stage->mirror_root = open("/", O_PATH | O_CLOEXEC);
    stage->mirror = openat(stage->proc, "self/ns/mnt", O_RDONLY | O_CLOEXEC);
    return stage->mirror_root < 0 || stage->mirror < 0 ? -errno : 0;
}

int mirror_build(struct stage *stage, const char *groups)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    STAGE_RETURN(stage);
    CLEANUP(closep) int var = identity_open(stage->host_root, "/var", O_PATH);
    CLEANUP(parts_done) struct parts parts;
    int result;

    memset(&parts, -1, sizeof(parts));
    closep(&stage->mirror);
    closep(&stage->mirror_root);
    closep(&stage->map);
    if (*groups && (stage->map = id_map_open(groups)) < 0 && stage->map != -EOPNOTSUPP)
        return stage->map;
    parts.root = mirror_copy(stage, stage->host_root);
    if (mount_is_root(var))
        parts.var = mirror_copy(stage, var);
    if ((result = stage_enter(stage->base)) < 0 || unshare(CLONE_NEWNS) < 0)
        return result < 0 ? result : -errno;
    result = change_root(&parts, mount_is_root(var));
    return result < 0 ? result : mirror_take_current(stage);
}
