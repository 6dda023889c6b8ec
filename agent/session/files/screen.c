#include "agent/session/files/screen.h"

#include "agent/lib/cleanup.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

/* Each entry costs a mount. */
#define ENTRIES_MAX 500
#define ALL_ENTRIES_MAX 2000

/* Looking at a mount of another machine's could hang, or mount it. */
static bool has_foreign_mount(const struct layout *layout, const struct node *folder)
{
    const struct list *points = layout->source.foreign_mounts;

    for (size_t i = 0; i < points->count; i++)
        if (starts_with(points->items[i], folder->path) &&
            strrchr(points->items[i], '/') == points->items[i] + strlen(folder->path))
            return true;
    return false;
}

static bool can_screen(const struct layout *layout, const struct node *folder)
{
    CLEANUP(closep) int fd = -1;
    struct statfs system;

    if (!folder->parent || folder->own || folder->shadowed || !node_is_folder(folder) ||
        folder->effective.access != ACCESS_READ ||
        folder->parent->effective.access != ACCESS_READ || folder->had ||
        folder->effective.rules[MARK_PASS] || has_foreign_mount(layout, folder))
        return false;
    /* The screen must not show names that the folder's mode would keep back. */
    fd = openat(layout->tree.host_root, folder->path + 1, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && faccessat(fd, ".", R_OK | X_OK, AT_EACCESS) == 0 &&
           fstatfs(fd, &system) == 0 && system.f_type != AUTOFS_SUPER_MAGIC;
}

static bool add_entries(struct layout *layout, struct node *folder, size_t *room)
{
    CLEANUP(list_clear) struct list names = {0};

    tree_list(&layout->tree, folder, DT_UNKNOWN, &names);
    if (names.count > ENTRIES_MAX || names.count > *room)
        return false;
    *room -= names.count;
    for (size_t i = 0; i < names.count; i++)
        if (tree_child(&layout->tree, folder, names.items[i])->unreachable)
            return false;
    return true;
}

void screen_choose(struct layout *layout)
{
    CLEANUP(list_clear) struct list tried = {0};
    const struct node *end = layout->tree.last;
    size_t room = ALL_ENTRIES_MAX;

    for (struct node *node = layout->tree.root; layout->source.foreign_mounts && node;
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
