#include "agent/root/mounts/reserve.h"

#include "agent/lib/list.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"

#include <fcntl.h>

#define LOG_FOLDER "reserved"
#define LOG_SIZE_MAX (64 << 20)
#define PROFILE ".profile"
#define IGNORE_ALL "*\n"

int reserve_open_data(const char *name)
{
    CLEANUP(closep) int data = -1;

    if (mkdir(PADDOCK_DATA_DIR, 0755) < 0 && errno != EEXIST)
        return -errno;
    data = open(PADDOCK_DATA_DIR, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (data < 0 || (mkdirat(data, name, 0700) < 0 && errno != EEXIST))
        return -errno;
    return identity_open(data, name, O_RDONLY | O_DIRECTORY);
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

/* The link is for a start-up file of bash's, or for whatever that is itself a link to. */
bool reserve_is_usual(const char *path, enum reservation kind)
{
    const char *only = kind == RESERVE_NOTHING  ? "commondir"
                       : kind == RESERVE_TOUCH  ? "index"
                       : kind == RESERVE_IGNORE ? ".gitignore"
                                                : NULL;

    return only ? streq(basename(path), only)
                : kind == RESERVE_FOLDER || kind == RESERVE_FILE || kind == RESERVE_SOCKET ||
                      kind == RESERVE_PROFILE_LINK;
}

/* RESERVE_NOTHING removes a file. */
static int change_entry(int folder, const char *name, enum reservation kind)
{
    CLEANUP(closep) int fd = -1;
    int result;

    /* Not every file system can hold a socket. */
    if (kind == RESERVE_SOCKET && mknodat(folder, name, S_IFSOCK | 0444 | RESERVED_BIT, 0) == 0)
        return 0;
    if (kind == RESERVE_FOLDER || kind == RESERVE_SOCKET)
        result = mkdirat(folder, name, 0755 | RESERVED_BIT);
    else if (kind == RESERVE_TOUCH)
        result = utimensat(folder, name, NULL, AT_SYMLINK_NOFOLLOW);
    else if (kind == RESERVE_IGNORE)
        result = (fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644)) < 0
                     ? -1
                     : dprintf(fd, IGNORE_ALL);
    else if (kind == RESERVE_FILE)
        result = mknodat(folder, name, S_IFREG | 0644, 0);
    else if (kind == RESERVE_PROFILE_LINK)
        result = symlinkat(PROFILE, folder, name);
    else
        result = unlinkat(folder, name, 0);
    return result < 0 ? -errno : 0;
}

/* The account could lock a folder of its own for just as long as the view is being built. */
int reserve_change(const struct reservations *reservations, int root, const char *path, bool own,
                   enum reservation kind)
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

static bool is_untouched(int folder, const char *name, char letter)
{
    char target[sizeof(PROFILE)];
    struct stat status;

    if (letter == RESERVE_PROFILE_LINK)
        return readlinkat(folder, name, target, sizeof(target)) == sizeof(PROFILE) - 1 &&
               memcmp(target, PROFILE, sizeof(PROFILE) - 1) == 0;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (letter == RESERVE_FOLDER || letter == RESERVE_SOCKET)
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
    if (folder >= 0 && is_untouched(folder, name, entry[0]) &&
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
