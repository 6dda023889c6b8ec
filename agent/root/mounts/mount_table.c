#include "agent/root/mounts/mount_table.h"

#include "agent/lib/cleanup.h"

#include <fcntl.h>
#include <libmount.h>
#include <sys/sysmacros.h>

/* libmount would pass over the line, and a mount would go unnoticed. */
static int refuse_line(struct libmnt_table *parsed, const char *file, int line)
{
    return -EBADMSG;
}

int mount_table_read(int proc, struct mount_table *table)
{
    CLEANUP(closep) int fd = openat(proc, "self/mountinfo", O_RDONLY | O_CLOEXEC);
    CLEANUP(fclosep) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    struct libmnt_iter *place;
    struct libmnt_fs *mount;

    if (!file)
        return -errno;
    take_fd(&fd);
    mount_table_clear(table);
    table->parsed = must(mnt_new_table());
    mnt_table_set_parser_errcb(table->parsed, refuse_line);
    if (mnt_table_parse_stream(table->parsed, file, "mountinfo") < 0 || ferror(file))
        return -EBADMSG;
    table->entries = allocate(mnt_table_get_nents(table->parsed), sizeof(*table->entries));
    place = must(mnt_new_iter(MNT_ITER_FORWARD));
    while (mnt_table_next_fs(table->parsed, place, &mount) == 0) {
        struct mount_entry *entry = &table->entries[table->count++];
        dev_t device = mnt_fs_get_devno(mount);

        *entry = (struct mount_entry){
            .id = mnt_fs_get_id(mount),
            .root = mnt_fs_get_root(mount),
            .point = mnt_fs_get_target(mount),
            .type = mnt_fs_get_fstype(mount),
            .source = mnt_fs_get_source(mount),
            .options = mnt_fs_get_fs_options(mount),
        };
        snprintf(entry->device, sizeof(entry->device), "%u:%u", major(device), minor(device));
    }
    mnt_free_iter(place);
    return 0;
}

void mount_table_clear(struct mount_table *table)
{
    mnt_unref_table(table->parsed);
    free(table->entries);
    *table = (struct mount_table){0};
}

bool mount_table_has(const struct mount_table *table, const struct mount_entry *wanted)
{
    MOUNT_TABLE_EACH (entry, table)
        if (streq(entry->device, wanted->device) && streq(entry->point, wanted->point) &&
            streq(entry->root, wanted->root))
            return true;
    return false;
}

bool mount_entry_is_foreign(const struct mount_entry *entry)
{
    static const char *const foreign[] = {"autofs", "nfs", "fuse", "cifs", "smb", "ceph", "9p"};

    for (size_t i = 0; i < COUNT(foreign); i++)
        if (starts_with(entry->type, foreign[i]))
            return true;
    return false;
}
