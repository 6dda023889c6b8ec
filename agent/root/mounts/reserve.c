#include "agent/root/mounts/reserve.h"

#include "agent/lib/list.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

#define LOG_FOLDER "reserved"
#define LOG_SIZE_MAX (64 << 20)
#define PROFILE ".profile"
#define IGNORE_ALL "*\n"
#define EXCLUDE_SIZE_MAX (1 << 20)

int reserve_open_data(const char *name)
{
    CLEANUP(closep) int data = -1;

    if (mkdir(PADDOCK_DATA_DIR, 0755) < 0 && errno != EEXIST)
        return -errno;
    data = open(PADDOCK_DATA_DIR, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return data < 0 ? -errno : identity_make_folder(data, name, 0700);
}

static int open_log(const struct reservations *reservations, int flags)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(closep) int folder = reservations->log >= 0 ? -1 : reserve_open_data(LOG_FOLDER);
    int log = reservations->log >= 0 ? fcntl(reservations->log, F_DUPFD_CLOEXEC, 0)
                                     : openat(folder, reservations->account->name,
                                              O_RDWR | O_APPEND | O_CLOEXEC | flags, 0600);

    return log >= 0 ? log : folder < -1 ? folder : -errno;
}

static int log_reservation(const struct reservations *reservations, const char *path,
                           enum reservation kind)
{
    CLEANUP(closep) int log = open_log(reservations, O_CREAT);
    CLEANUP(list_clear) struct list entry = {0};

    if (log < 0 || lseek(log, 0, SEEK_END) > LOG_SIZE_MAX)
        return log < 0 ? log : -EFBIG;
    list_take(&entry, text_format("%c%s", kind, path));
    return list_write(&entry, log);
}

bool reserve_is_usual(const char *path, enum reservation kind)
{
    const char *only = kind == RESERVE_NOTHING   ? "commondir"
                       : kind == RESERVE_TOUCH   ? "index"
                       : kind == RESERVE_EXCLUDE ? "exclude"
                                                 : NULL;

    return only ? streq(basename(path), only)
                : kind == RESERVE_FOLDER || kind == RESERVE_LINK || kind == RESERVE_SOCKET;
}

/* The folder's owner may be in none of its groups. An inherited list already says who may write. */
static void admit_owner(int file, const struct stat *folder)
{
#define ACL_ROW(tag, rights, id) \
    { \
        htole16(tag), htole16(rights), htole32(id) \
    }
    static const char name[] = "system.posix_acl_access";
    const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry rows[5];
    } list = {{htole32(POSIX_ACL_XATTR_VERSION)},
              {ACL_ROW(ACL_USER_OBJ, 7, -1), ACL_ROW(ACL_USER, 7, folder->st_uid),
               ACL_ROW(ACL_GROUP_OBJ, folder->st_mode >> 3 & 7, -1), ACL_ROW(ACL_MASK, 7, -1),
               ACL_ROW(ACL_OTHER, folder->st_mode & 7, -1)}};

    if (folder->st_uid != identity_assumed_uid() && fgetxattr(file, name, NULL, 0) < 0)
        fsetxattr(file, name, &list, sizeof(list), 0);
}

/* Whoever could have made the folder on the host can write in it, and nobody else. */
static int make_folder(int folder, const char *name)
{
    CLEANUP(closep) int fd = -1;
    struct stat parent;

    if (mkdirat(folder, name, 0755 | RESERVED_BIT) < 0)
        return -1;
    fd = identity_open(folder, name, O_RDONLY | O_DIRECTORY);
    if (fstat(folder, &parent) == 0 && fchown(fd, -1, parent.st_gid) == 0 &&
        fchmod(fd, (parent.st_mode & 02077) | S_IRWXU | RESERVED_BIT) == 0)
        admit_owner(fd, &parent);
    return 0;
}

/* Never to something that is there already, which the account may have put there. */
static bool make_link(int folder, const char *name)
{
    CLEANUP(freep) char *target = path_join(RESERVED_FOLDER, name);
    CLEANUP(closep) int holder = identity_open(folder, RESERVED_FOLDER, O_PATH | O_DIRECTORY);
    CLEANUP(closep) int present = identity_open(holder, name, O_PATH);

    return present == -ENOENT && symlinkat(target, folder, name) == 0;
}

/* Takes Paddock's lines out of git's exclude file, and puts these at its end. */
static int write_excludes(int folder, const char *name, const char *lines)
{
    CLEANUP(closep)
    int fd = openat(folder, name,
                    O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | (*lines ? O_CREAT : 0), 0644);
    CLEANUP(freep) char *old = allocate(EXCLUDE_SIZE_MAX + 1, 1), *rest = NULL;
    ssize_t size = fd < 0 ? -1 : pread(fd, old, EXCLUDE_SIZE_MAX, 0);
    const char *start = strstr(old, EXCLUDE_START),
               *end = start ? strstr(start, EXCLUDE_END) : NULL;
    off_t kept = end ? start - old : size;

    if (size < 0 || size == EXCLUDE_SIZE_MAX || strlen(old) != (size_t)size)
        return size < 0 ? -errno : -EPERM;
    rest = text_format(*lines ? "%s" EXCLUDE_START "%s" EXCLUDE_END : "%s%s",
                       end ? end + strlen(EXCLUDE_END) : "", lines);
    if (pwrite(fd, rest, strlen(rest), kept) != (ssize_t)strlen(rest))
        return ftruncate(fd, end ? size : kept) < 0 ? -errno : -ENOSPC;
    return ftruncate(fd, kept + (off_t)strlen(rest)) < 0 ? -errno : 0;
}

/* RESERVE_NOTHING removes a file. */
static int change_entry(int folder, const char *name, enum reservation kind)
{
    int result;
    bool is_file = kind == RESERVE_LINK || kind == RESERVE_SOCKET;

    /* Not every file system can hold a link or a socket. */
    if ((kind == RESERVE_LINK && make_link(folder, name)) ||
        (is_file && mknodat(folder, name, S_IFSOCK | 0444 | RESERVED_BIT, 0) == 0))
        return 0;
    if (kind == RESERVE_FOLDER || is_file)
        result = make_folder(folder, name);
    else if (kind == RESERVE_TOUCH)
        result = utimensat(folder, name, NULL, AT_SYMLINK_NOFOLLOW);
    else
        result = unlinkat(folder, name, 0);
    return result < 0 ? -errno : 0;
}

/* The account could lock a folder of its own for just as long as the view is being built. */
int reserve_change(const struct reservations *reservations, int root, const char *path, bool own,
                   enum reservation kind, const char *lines)
{
    CLEANUP(freep) char *parent = path_parent(path);
    CLEANUP(closep) int folder = identity_open_reachable(root, parent, O_PATH);
    struct stat status;
    int result = folder < 0 ? folder : 0;

    /* The sandbox's own /tmp needs no sweeping. A log that fails must not pass for a harmless
     * failure. */
    if (result == 0 && !own && kind != RESERVE_NOTHING && kind != RESERVE_TOUCH &&
        (result = log_reservation(reservations, path, kind)) < 0)
        return reservation_is_needless(result) ? -EIO : result;
    if (result == 0 && kind == RESERVE_EXCLUDE)
        return write_excludes(folder, basename(path), lines ? lines : "");
    if (result == 0)
        result = change_entry(folder, basename(path), kind);
    if (result != -EACCES || fstat(folder, &status) < 0 ||
        status.st_uid != reservations->account->uid)
        return result;
    chmod(identity_fd_path(folder).text, (status.st_mode & 07777) | S_IRWXU);
    result = change_entry(folder, basename(path), kind);
    chmod(identity_fd_path(folder).text, status.st_mode & 07777);
    return result == -EACCES ? -EAGAIN : result;
}

static bool leads_to(int folder, const char *name, const char *target)
{
    char present[PATH_MAX] = "";

    return readlinkat(folder, name, present, sizeof(present) - 1) > 0 && streq(present, target);
}

/* What the host has written through a link takes that link's place. */
static bool is_untouched(int folder, const char *name, char letter)
{
    CLEANUP(freep) char *target = path_join(RESERVED_FOLDER, name);
    struct stat status;

    if (letter == RESERVE_LINK && leads_to(folder, name, target)) {
        CLEANUP(closep) int holder = identity_open(folder, RESERVED_FOLDER, O_PATH | O_DIRECTORY);

        return holder < 0 || (renameat(holder, name, folder, name) < 0 && errno == ENOENT);
    }
    if (letter == RESERVE_PROFILE_LINK)
        return leads_to(folder, name, PROFILE);
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (letter != RESERVE_EMPTY_FILE && letter != RESERVE_IGNORE)
        return status.st_mode & RESERVED_BIT;
    return S_ISREG(status.st_mode) &&
           (size_t)status.st_size == (letter == RESERVE_IGNORE ? strlen(IGNORE_ALL) : 0);
}

static void remove_reservation(int root, char *entry)
{
    CLEANUP(closep) int folder = -1;
    char *name = strrchr(entry, '/');

    if (!name || name == entry)
        return;
    *name++ = '\0';
    folder = identity_open(root, entry + 1, O_PATH | O_DIRECTORY);
    if (folder >= 0 && entry[0] == RESERVE_EXCLUDE)
        write_excludes(folder, name, "");
    else if (folder >= 0 && is_untouched(folder, name, entry[0]) &&
             unlinkat(folder, name, AT_REMOVEDIR) < 0 && entry[0] != RESERVE_FOLDER)
        unlinkat(folder, name, 0);
}

void reserve_sweep(const struct reservations *reservations)
{
    CLEANUP(closep) int log = open_log(reservations, 0), root = open("/", O_PATH | O_CLOEXEC);
    CLEANUP(list_clear) struct list entries = {0};
    struct identity before;

    if (log < 0 || lseek(log, 0, SEEK_SET) < 0 || list_read(&entries, log) < 0)
        return;
    before = identity_assume(reservations->account);
    for (size_t i = entries.count; i > 0; i--)
        remove_reservation(root, entries.items[i - 1]);
    identity_restore(&before);
    /* If this fails, the next sweep only has more to look at. */
    if (ftruncate(log, 0) < 0)
        return;
}
