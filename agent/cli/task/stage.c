#include "agent/cli/task/stage.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/identity.h"
#include "agent/lib/path.h"

#include <limits.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

/* Holes stay holes. */
static int copy_bytes(int from, int to, off_t size)
{
    for (off_t at = 0, end; (at = lseek(from, at, SEEK_DATA)) >= 0;) {
        if ((end = lseek(from, at, SEEK_HOLE)) < 0 || lseek(to, at, SEEK_SET) < 0)
            return -errno;
        while (at < end) {
            ssize_t sent = sendfile(to, from, &at, end - at);

            if (sent <= 0)
                return sent < 0 ? -errno : -EIO;
        }
    }
    return errno != ENXIO || ftruncate(to, size) < 0 ? -errno : 0;
}

/* Access lists and the user's own attributes. Never a capability, a label or the overlay's marks.
 */
static int copy_attributes(int from, int to)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t length = flistxattr(from, names, sizeof(names)), size;

    for (const char *name = names; name < names + length; name += strlen(name) + 1)
        if ((starts_with(name, "system.posix_acl_") ||
             (starts_with(name, "user.") && !starts_with(name, "user.overlay."))) &&
            (size = fgetxattr(from, name, value, sizeof(value))) >= 0 &&
            fsetxattr(to, name, value, size, 0) < 0 && errno != ENOTSUP)
            return -errno;
    return 0;
}

/* The group may be one that the account cannot give. The folder's then counts, as for any new file.
 */
static int copy_status(int from, int to, const struct stat *status)
{
    mode_t mode =
        S_ISDIR(status->st_mode) ? (status->st_mode & 03777) | S_IRWXU : status->st_mode & 0777;
    int result = copy_attributes(from, to);

    if (result < 0 || (fchown(to, -1, status->st_gid) < 0 && errno != EPERM && errno != EINVAL) ||
        fchmod(to, mode) < 0 ||
        futimens(to, (struct timespec[]){status->st_atim, status->st_mtim}) < 0)
        return result < 0 ? result : -errno;
    return 0;
}

static bool link_to(const struct changes *changes, const char *twin, int folder, const char *name)
{
    CLEANUP(freep) char *parent = path_parent(twin);
    CLEANUP(closep) int other = identity_open(changes->root, parent, O_PATH);

    return linkat(other, basename(twin), folder, name, 0) == 0;
}

int stage_copy(const struct changes *changes, const struct change *change, int folder,
               const char *name, const char *twin)
{
    CLEANUP(content_done) struct content target = {0};
    CLEANUP(closep) int from = -1, to = -1;
    int result;

    if (S_ISLNK(change->new.st_mode))
        return (result = changes_read(changes, change, true, &target)) < 0 ? result
               : symlinkat(target.bytes, folder, name) < 0                 ? -errno
                                                                           : 0;
    if (S_ISDIR(change->new.st_mode)) {
        if ((from = identity_open(changes->layer, change->source, O_RDONLY | O_DIRECTORY)) < 0 ||
            (to = identity_make_folder(folder, name, 0700)) < 0)
            return from < 0 ? from : to;
        return copy_status(from, to, &change->new);
    }
    if (twin && link_to(changes, twin, folder, name))
        return 0;
    if ((from = content_open(changes->layer, change->source)) < 0)
        return from;
    if ((to = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0 ||
        (change->text && dprintf(to, "%s", change->text) < 0))
        return -errno;
    result = change->text ? 0 : copy_bytes(from, to, change->new.st_size);
    return result < 0 ? result : copy_status(from, to, &change->new);
}
