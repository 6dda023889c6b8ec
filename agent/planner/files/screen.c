#include "agent/planner/files/screen.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/identity.h"
#include "agent/root/mounts/automount.h"
#include "agent/root/mounts/mount.h"

#include <limits.h>

/* Each entry costs a mount. */
#define ENTRIES_MAX 500
#define ALL_ENTRIES_MAX 2000

/* Looking at a mount of another machine's could hang, or mount it. */
static bool has_foreign_mount(const struct layout *layout, const struct node *folder)
{
    static const char *const types[] = {"autofs", "nfs", "fuse", "cifs", "smb", "ceph", "9p"};
    size_t length = strlen(folder->path);

    MOUNT_TABLE_EACH (entry, layout->source.host_mounts)
        for (size_t i = 0; i < COUNT(types); i++)
            if (starts_with(entry->type, types[i]) && starts_with(entry->point, folder->path) &&
                strrchr(entry->point, '/') == entry->point + length)
                return true;
    return false;
}

static bool can_screen(const struct layout *layout, const struct node *folder)
{
    CLEANUP(closep) int fd = -1;

    if (!folder->parent || folder->own || folder->shadowed || !node_is_folder(folder) ||
        folder->effective.access != ACCESS_READ ||
        folder->parent->effective.access != ACCESS_READ || folder->had ||
        has_foreign_mount(layout, folder))
        return false;
    /* The screen must not show names that the folder's mode would keep back. */
    fd = identity_open(layout->tree.host_root, folder->path, O_RDONLY | O_DIRECTORY);
    return fd >= 0 && faccessat(fd, ".", X_OK, AT_EACCESS) == 0 && !automount_holds(fd);
}

static bool add_entries(struct layout *layout, struct node *folder, size_t *room)
{
    CLEANUP(list_clear) struct list names = {0};

    tree_list(&layout->tree, folder, DT_UNKNOWN, &names);
    if (names.count > ENTRIES_MAX || names.count > *room)
        return false;
    *room -= names.count;
    for (size_t i = 0; i < names.count; i++) {
        struct node *entry = tree_child(&layout->tree, folder, names.items[i]);

        if (entry->unreachable)
            return false;
        entry->host_socket |= S_ISFIFO(entry->status.st_mode);
    }
    return true;
}

void screen_choose(struct layout *layout)
{
    CLEANUP(list_clear) struct list tried = {0};
    const struct node *end = layout->tree.last;
    size_t room = ALL_ENTRIES_MAX;

    for (struct node *node = layout->tree.root; layout->source.host_mounts && node;
         node = node == end ? NULL : node->next) {
        const struct rule *rule =
            node->marks[MARK_HIDE] ? node->marks[MARK_HIDE] : node->marks[MARK_MASK];
        struct node *folder = node->parent;

        while (folder && !node_exists(folder))
            folder = folder->parent;
        if (!rule || rule->kind == RULE_SEAL || !folder ||
            folder->effective.access != ACCESS_READ || list_has(&tried, folder->path))
            continue;
        tree_fail(&layout->tree, list_add(&tried, folder->path), folder->path);
        folder->screened = can_screen(layout, folder) && add_entries(layout, folder, &room);
    }
}

static bool is_in(const struct node *node, const struct node *folder)
{
    return node->parent == folder && node_exists(node);
}

static void remove_entry(int screen, int visible, const char *name)
{
    while (mount_detach(visible, name, true) == 0)
        ;
    if (unlinkat(screen, name, 0) < 0)
        unlinkat(screen, name, AT_REMOVEDIR);
}

static void remove_others(const struct node *folder, int screen, int visible)
{
    CLEANUP(closep) int fd = identity_open(screen, ".", O_RDONLY);
    CLEANUP(closedirp) DIR *list = fd < 0 ? NULL : fdopendir(fd);
    const struct dirent *entry;

    if (list)
        take_fd(&fd);
    while (list && (entry = readdir(list))) {
        const struct node *node = folder->next;

        while (node && !(is_in(node, folder) && streq(node->name, entry->d_name)))
            node = node->next;
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
            (!node || node_is_folder(node) != (entry->d_type == DT_DIR) ||
             (S_ISLNK(node->status.st_mode) && !node->substitute) != (entry->d_type == DT_LNK)))
            remove_entry(screen, visible, entry->d_name);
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

static int make_blank(int screen, const struct node *node)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();
    int result = node_is_folder(node) ? mkdirat(screen, node->name, 0755)
                                      : mknodat(screen, node->name, S_IFREG, 0);

    return result < 0 && errno != EEXIST ? -errno : 0;
}

static int prepare(const struct node *folder, int screen, int visible, bool is_accounts)
{
    CLEANUP(identity_restore) struct identity before = identity_suspend();

    if (fchownat(screen, "", folder->status.st_uid, folder->status.st_gid, AT_EMPTY_PATH) < 0 ||
        fchmodat(screen, ".", (folder->status.st_mode & 0777) | (is_accounts ? 0 : 0555), 0) < 0)
        return -errno;
    remove_others(folder, screen, visible);
    return 0;
}

int screen_fill(const struct node *folder, int visible, int original)
{
    CLEANUP(closep) int screen = mount_copy_writable(visible);
    int result = screen < 0 ? screen
                            : prepare(folder, screen, visible,
                                      folder->status.st_uid == identity_assumed_uid());

    for (const struct node *node = folder->next; node && result == 0; node = node->next)
        if (is_in(node, folder))
            result = S_ISLNK(node->status.st_mode) && !node->substitute
                         ? copy_link(screen, original, node->name)
                         : make_blank(screen, node);
    return result;
}
