#include "agent/planner/files/reserve.h"

#include "agent/lib/identity.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/planner/files/effective.h"

#define LOG_FOLDER "reserved"
#define PROFILE ".profile"

/* Tells a reservation from a folder that happens to be empty. */
#define RESERVED_BIT S_ISVTX

static const char letters[] = {
    [RESERVE_FOLDER] = 'd',
    [RESERVE_FILE] = 'f',
    [RESERVE_PROFILE_LINK] = 'l',
};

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

static int open_log(const struct views_options *options, int flags)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    CLEANUP(closep) int folder = -1;
    int log;

    if (options->unprivileged) {
        log = fcntl(options->reservations, F_DUPFD_CLOEXEC, 0);
    } else {
        folder = reserve_open_data(LOG_FOLDER);
        if (folder < 0)
            return folder;
        log = openat(folder, options->account.name, O_RDWR | O_APPEND | O_CLOEXEC | flags, 0600);
    }
    return log < 0 ? -errno : log;
}

static int log_reservation(const struct views_options *options, const struct node *node,
                           enum reservation kind)
{
    CLEANUP(closep) int log = open_log(options, O_CREAT);
    CLEANUP(list_clear) struct list entry = {0};

    if (log < 0)
        return log;
    if (list_take(&entry, text_format("%c%s", letters[kind], node->path)) < 0)
        return -ENOMEM;
    return list_write(&entry, log);
}

/* RESERVE_NOTHING removes a file. */
static int change_entry(int folder, const char *name, enum reservation kind)
{
    int result;

    if (kind == RESERVE_FOLDER)
        result = mkdirat(folder, name, 0755 | RESERVED_BIT);
    else if (kind == RESERVE_FILE)
        result = mknodat(folder, name, S_IFREG | 0644, 0);
    else if (kind == RESERVE_PROFILE_LINK)
        result = symlinkat(PROFILE, folder, name);
    else
        result = unlinkat(folder, name, 0);
    return result < 0 ? -errno : 0;
}

/* The account could lock a folder of its own for just as long as the view is being built. */
static int change_node(struct tree *tree, struct node *node, enum reservation kind)
{
    CLEANUP(closep)
    int folder = identity_open_past_modes(tree_root_of(tree, node), node->parent->path,
                                          O_PATH | O_DIRECTORY);
    int result = folder < 0 ? folder : change_entry(folder, node->name, kind);
    struct stat status;

    if (result == -EACCES && fstat(folder, &status) == 0 && status.st_uid == tree->uid) {
        chmod(identity_fd_path(folder).text, (status.st_mode & 07777) | S_IRWXU);
        result = change_entry(folder, node->name, kind);
        chmod(identity_fd_path(folder).text, status.st_mode & 07777);
        if (result == -EACCES)
            result = -EAGAIN;
    }
    tree->unsettled = true;
    tree_restat(tree, node);
    return result;
}

/* Whether the failure shows that the account cannot do it either, or that someone else has. */
static bool is_harmless(int error)
{
    return error == -EACCES || error == -EPERM || error == -EROFS || error == -EEXIST ||
           error == -ENOENT || error == -ENOTDIR || error == -ELOOP || error == -ENAMETOOLONG ||
           error == -EISDIR;
}

static bool account_can_create(const struct tree *tree, const struct node *node)
{
    const struct node *folder = node->parent;

    if (tree_root_of(tree, node) < 0 ||
        faccessat(tree_root_of(tree, node), folder->path + 1, W_OK, AT_EACCESS) == 0)
        return true;
    return errno == EACCES ? folder->status.st_uid == tree->uid : errno != EROFS && errno != EPERM;
}

static int create(struct layout *layout, struct node *node, enum reservation kind)
{
    int result = node_exists(node->parent) ? 0 : create(layout, node->parent, RESERVE_FOLDER);

    if (result < 0 || !node_is_folder(node->parent) || !account_can_create(&layout->tree, node))
        return result;
    if (layout->source.base_root < 0) {
        node->status.st_mode = kind == RESERVE_FOLDER ? S_IFDIR : S_IFREG;
        node->status.st_uid = layout->tree.uid;
        return 0;
    }
    /* The sandbox's own /tmp needs no sweeping. */
    if (!node->own && (result = log_reservation(layout->source.options, node, kind)) < 0)
        return result;
    result = change_node(&layout->tree, node, kind);
    return is_harmless(result) ? 0 : result;
}

static int reserve(struct layout *layout, struct node *node)
{
    struct node *first = node;

    while (!node_exists(first->parent))
        first = first->parent;
    if (effective_inherited(first) != ACCESS_WRITE || first->parent->unreserved)
        return 0;
    /* A file that is in the way holds the name just as well. */
    if (!node_is_folder(first->parent))
        tree_pin_from(first->parent);
    for (const struct node *made = node; made != first->parent; made = made->parent)
        if (streq(made->name, ".git"))
            return 0;
    return create(layout, node, node->reservation);
}

static int settle(struct layout *layout, struct node *node)
{
    int result;

    if (node->unreachable || !node->parent)
        return 0;
    if (!node_exists(node) && node->own && node->marks[MARK_WRITE])
        return create(layout, node, RESERVE_FOLDER);
    if (!node_exists(node) && node->reservation != RESERVE_NOTHING && !layout->source.only_tidy)
        return reserve(layout, node);
    if (!node_exists(node) || !node->unwanted || layout->source.base_root < 0 ||
        effective_inherited(node) != ACCESS_WRITE)
        return 0;
    result = change_node(&layout->tree, node, RESERVE_NOTHING);
    return is_harmless(result) ? 0 : result;
}

int reserve_missing(struct layout *layout, char **error)
{
    for (struct node *node = layout->tree.root; node; node = node->next) {
        int result = settle(layout, node);

        if ((node->marks[MARK_PROTECT] || node->marks[MARK_DENY_WRITE]) && node_is_folder(node) &&
            (node->status.st_mode & RESERVED_BIT))
            node->reserved = tree_is_empty(&layout->tree, node);
        if (result == 0)
            result = layout->tree.error;
        if (result < 0)
            return text_fail(error, result,
                             "cannot keep the name %s from the account: %s; put that right, or set "
                             "sandbox.protectedPaths.reserveMissing to false",
                             node->path, strerror(-result));
    }
    return 0;
}

static bool is_untouched(int folder, const char *name, char letter)
{
    char target[sizeof(PROFILE)];
    struct stat status;

    if (letter == letters[RESERVE_PROFILE_LINK])
        return readlinkat(folder, name, target, sizeof(target)) == sizeof(PROFILE) - 1 &&
               memcmp(target, PROFILE, sizeof(PROFILE) - 1) == 0;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (letter == letters[RESERVE_FOLDER])
        return status.st_mode & RESERVED_BIT;
    return S_ISREG(status.st_mode) && status.st_size == 0;
}

static void remove_reservation(int root, char *entry)
{
    CLEANUP(closep) int folder = -1;
    char *name = strrchr(entry, '/');

    if (!name || name == entry)
        return;
    *name++ = '\0';
    folder = identity_open(root, entry + 1, O_PATH | O_DIRECTORY);
    if (folder >= 0 && is_untouched(folder, name, entry[0]))
        unlinkat(folder, name, entry[0] == letters[RESERVE_FOLDER] ? AT_REMOVEDIR : 0);
}

static void remove_all(const struct settings_account *account, struct list *entries)
{
    CLEANUP(identity_restore) struct identity before = identity_assume(account);
    CLEANUP(closep) int root = open("/", O_PATH | O_CLOEXEC);

    for (size_t i = entries->count; i > 0; i--)
        remove_reservation(root, entries->items[i - 1]);
}

void reserve_sweep(const struct views_options *options)
{
    CLEANUP(closep) int log = open_log(options, 0);
    CLEANUP(list_clear) struct list entries = {0};

    if (log < 0 || lseek(log, 0, SEEK_SET) < 0 || list_read(&entries, log) < 0)
        return;
    remove_all(&options->account, &entries);
    /* If this fails, the next sweep only has more to look at. */
    if (ftruncate(log, 0) < 0)
        return;
}
