#include "agent/root/mounts/screen.h"

#include "agent/lib/identity.h"
#include "agent/root/mounts/blanks.h"
#include "agent/root/mounts/mount.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

static bool is_wanted(const struct operations *names, const struct dirent *entry)
{
    OPERATIONS_EACH (name, names)
        if (streq(basename(name->path), entry->d_name))
            return ((name->flags & FILE_FOLDER) != 0) == (entry->d_type == DT_DIR) &&
                   ((name->flags & FILE_LINK) != 0) == (entry->d_type == DT_LNK);
    return streq(entry->d_name, ".") || streq(entry->d_name, "..");
}

static void remove_others(const struct operations *names, int screen, int visible)
{
    CLEANUP(closedirp) DIR *list = identity_list(screen, ".");
    const struct dirent *entry;

    while (list && (entry = readdir(list))) {
        if (is_wanted(names, entry))
            continue;
        while (mount_detach(visible, entry->d_name, true) == 0)
            ;
        if (unlinkat(screen, entry->d_name, 0) < 0)
            unlinkat(screen, entry->d_name, AT_REMOVEDIR);
    }
}

/* The account's own link is read with its own rights. */
static int copy_link(int screen, int original, const char *name)
{
    char target[PATH_MAX] = "", present[PATH_MAX] = "";
    bool readable = readlinkat(original, name, target, sizeof(target) - 1) > 0;
    CLEANUP(identity_restore) struct identity before = identity_suspend();

    if (readlinkat(screen, name, present, sizeof(present) - 1) > 0 && !streq(present, target))
        unlinkat(screen, name, 0);
    return !readable || symlinkat(target, screen, name) == 0 || errno == EEXIST ? 0 : -errno;
}

static int make_blank(int screen, const char *name, bool is_folder)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();

    return blank_make(screen, name, is_folder, 0755);
}

static int prepare(const struct operations *names, int screen, int visible, int original)
{
    CLEANUP(identity_restore) struct identity account = identity_suspend();
    struct stat folder;

    if (fstat(original, &folder) < 0 ||
        fchownat(screen, "", folder.st_uid, folder.st_gid, AT_EMPTY_PATH) < 0 ||
        fchmodat(screen, ".", (folder.st_mode & 0777) | (folder.st_uid == account.uid ? 0 : 0555),
                 0) < 0)
        return -errno;
    remove_others(names, screen, visible);
    return 0;
}

int screen_fill(int visible, int original, const struct operations *names)
{
    CLEANUP(closep) int screen = mount_copy_writable(visible);
    int result = screen < 0 ? screen : prepare(names, screen, visible, original);

    OPERATIONS_EACH (name, names)
        if (result == 0)
            result = name->flags & FILE_LINK
                         ? copy_link(screen, original, basename(name->path))
                         : make_blank(screen, basename(name->path), name->flags & FILE_FOLDER);
    return result;
}
