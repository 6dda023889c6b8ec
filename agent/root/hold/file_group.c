#include "agent/root/hold/file_group.h"

#include "agent/lib/cleanup.h"
#include "agent/root/mounts/mount.h"

#include <fcntl.h>
#include <sys/fanotify.h>
#include <sys/statvfs.h>

int file_group_open(void)
{
    int group = fanotify_init(FAN_CLOEXEC | FAN_NONBLOCK | FAN_REPORT_DFID_NAME, O_RDONLY);

    return group < 0 ? -errno : group;
}

static int mark(int group, int fd, const char *name)
{
    return fanotify_mark(group, FAN_MARK_ADD | FAN_MARK_FILESYSTEM, FILE_EVENTS | FAN_ONDIR, fd,
                         name) < 0
               ? -errno
               : 0;
}

/* btrfs takes the mark only at its top subvolume. Mounting that would undo a read-only state. */
int file_group_add(int group, int fd, const struct mount_table *mounts)
{
    int result = mark(group, fd, NULL), id = mount_id(fd);
    struct statvfs system;

    if (result < 0 && fstatvfs(fd, &system) == 0 && (system.f_flag & ST_RDONLY))
        return 0;
    MOUNT_TABLE_EACH (entry, mounts)
        if (result == -EXDEV && entry->id == id && streq(entry->type, "btrfs")) {
            const char *const options[] = {"source", entry->source, "subvolid", "5", NULL};
            CLEANUP(closep) int top = mount_create("btrfs", options);

            return top < 0 ? top : mark(group, top, ".");
        }
    return result;
}
