#include "agent/session/files/fence.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/files/effective.h"
#include "agent/session/files/marks.h"

#include <pwd.h>

#define KEPT_HOMES_MAX 500

static const char *const places[] = {"/home", "/media", "/mnt", "/root", "/srv"};

/* Any scope may ask for this, so it never takes what the system or root's half of a login needs. */
static void mark(struct node *node, const struct rule *rule)
{
    if (node_is_folder(node) && !node->own && !node->shadowed && !marks_is_the_systems(node) &&
        (!node->fence || rule->managed))
        node->fence = rule;
}

/* To look at a home there is needless, and could set off the automounter. */
static bool is_in_a_place(const char *path)
{
    for (size_t i = 0; i < COUNT(places); i++)
        if (path_is_within(path, places[i]))
            return true;
    return false;
}

static void mark_local_homes(struct tree *tree, const struct rule *rule)
{
    CLEANUP(freep) char *text = tree_read(tree, tree_find(tree, tree->root, "/etc/passwd"));
    CLEANUP(fclosep) FILE *file = text && *text ? must(fmemopen(text, strlen(text), "r")) : NULL;

    for (const struct passwd *entry; file && (entry = fgetpwent(file));)
        if (fence_is_for_a_person(entry->pw_uid) && !is_in_a_place(entry->pw_dir))
            mark(tree_find(tree, tree->root, entry->pw_dir), rule);
}

void fence_mark(struct layout *layout, const struct rule *rule)
{
    struct tree *tree = &layout->tree;
    struct node *homes = tree_find(tree, tree->root, "/home");
    CLEANUP(list_clear) struct list links = {0};

    for (size_t i = 0; i < COUNT(places); i++)
        mark(tree_find(tree, tree->root, places[i]), rule);
    tree_list(tree, homes, DT_LNK, &links);
    for (size_t i = 0; i < links.count; i++)
        mark(tree_find(tree, homes, links.items[i]), rule);
    mark_local_homes(tree, rule);
    mark(layout->home, rule);
}

/* `above` is a hidden folder above the path. The folder is made in the mount that hides both. */
static void keep_folder(struct layout *layout, struct node *above, const char *path)
{
    struct file_operation operation = {OPERATION_LIKENESS, .path = path};

    while (effective_inherited(above) == ACCESS_HIDDEN)
        above = above->parent;
    above->ruled_below = true;
    operation.device = above->status.st_dev;
    operation.inode = above->status.st_ino;
    snprintf(operation.source, sizeof(operation.source), "%zu %u 0 0", strlen(above->path),
             S_IFDIR);
    operation_add(&layout->likenesses, &operation);
}

void fence_keep_homes(struct layout *layout)
{
    const struct node *own = layout->home;
    CLEANUP(list_clear) struct list names = {0};
    struct node *homes;

    if (!plan_has_fence(layout->plan) || layout->source.dry)
        return;
    if (own && node_is_folder(own) && effective_inherited(own) == ACCESS_HIDDEN)
        keep_folder(layout, own->parent, own->path);
    homes = layout_look_up(layout, "/home");
    if (effective_is_fenced(homes))
        tree_list(&layout->tree, homes, DT_DIR, &names);
    for (size_t i = 0; i < names.count && names.count <= KEPT_HOMES_MAX; i++) {
        CLEANUP(freep) char *path = path_join(homes->path, names.items[i]);

        keep_folder(layout, homes, path);
    }
}
