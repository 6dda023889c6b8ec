#include "agent/session/files/reserve.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/link.h"

/* RESERVE_NOTHING removes a file. A failure that shows the change to be needless is none. */
static int change(struct layout *layout, struct node *node, enum reservation kind,
                  const char *lines)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_RESERVE);
    int result;

    wire_add(&request, FIELD_PATH, node->path);
    wire_add_bits(&request, FIELD_FLAGS, node->own ? OPEN_OWN : 0);
    wire_add_bits(&request, WIRE_NUMBER, kind);
    wire_add_bits(&request, FIELD_VIEW, layout->source.view);
    wire_add(&request, WIRE_TEXT, lines);
    result = link_ask(&request, NULL, NULL);
    layout->tree.unsettled = true;
    tree_restat(&layout->tree, node);
    return reservation_is_needless(result) ? 0 : result;
}

int reserve_remove(struct layout *layout, struct node *node)
{
    return change(layout, node, RESERVE_NOTHING, NULL);
}

void reserve_touch(struct layout *layout, struct node *index)
{
    change(layout, index, RESERVE_TOUCH, NULL);
}

static bool account_can_create(const struct tree *tree, const struct node *node)
{
    const struct node *folder = node->parent;

    if (tree_root_of(tree, node) < 0 ||
        faccessat(tree_root_of(tree, node), folder->path + 1, W_OK, AT_EACCESS) == 0)
        return true;
    return errno == EACCES ? folder->status.st_uid == tree->uid : errno != EROFS && errno != EPERM;
}

int reserve_create(struct layout *layout, struct node *node, enum reservation kind)
{
    int result =
        node_exists(node->parent) ? 0 : reserve_create(layout, node->parent, RESERVE_FOLDER);

    if (result < 0 || !node_is_folder(node->parent) || !account_can_create(&layout->tree, node))
        return result;
    if (!layout->source.dry)
        return change(layout, node, kind, NULL);
    node->status.st_mode = kind == RESERVE_FOLDER ? S_IFDIR : S_IFREG;
    node->status.st_uid = layout->tree.uid;
    node->reservation = kind;
    node->imagined = true;
    return 0;
}

bool reserve_can_write(const struct node *node)
{
    if (!node_exists(node))
        return node->parent && (node_is_folder(node->parent) ? account_can_create(node->tree, node)
                                                             : !node_exists(node->parent) &&
                                                                   reserve_can_write(node->parent));
    return S_ISREG(node->status.st_mode) &&
           faccessat(tree_root_of(node->tree, node), node->path + 1, W_OK, AT_EACCESS) == 0;
}

void reserve_exclude(struct layout *layout, struct node *file, const char *lines)
{
    if (node_exists(file->parent) || reserve_create(layout, file->parent, RESERVE_FOLDER) == 0)
        change(layout, file, RESERVE_EXCLUDE, lines);
}

bool reserve_is_link(struct layout *layout, const struct node *node)
{
    CLEANUP(freep)
    char *target = S_ISLNK(node->status.st_mode) ? tree_read_link(&layout->tree, node) : NULL;
    const struct node *holder;

    if (!target || !starts_with(target, RESERVED_FOLDER "/") ||
        !streq(target + sizeof(RESERVED_FOLDER), node->name))
        return false;
    holder = tree_child(&layout->tree, node->parent, RESERVED_FOLDER);
    return !node_exists(holder) || node_is_folder(holder);
}

bool reserve_holds(struct layout *layout, struct node *node)
{
    if (!(node->status.st_mode & RESERVED_BIT))
        return reserve_is_link(layout, node);
    if (!node_is_folder(node))
        return S_ISSOCK(node->status.st_mode);
    return streq(node->name, "worktrees") || streq(node->name, RESERVED_FOLDER) ||
           tree_is_empty(&layout->tree, node);
}

struct node *reserve_find(struct layout *layout, const char *path)
{
    CLEANUP(freep) char *parent = path_parent(path);
    struct node *node = tree_child(&layout->tree, layout_look_up(layout, parent), basename(path));

    return reserve_holds(layout, node) ? node : NULL;
}
