#include "agent/session/files/reserve.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/files/effective.h"
#include "agent/session/files/excludes.h"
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

static int create(struct layout *layout, struct node *node, enum reservation kind)
{
    int result = node_exists(node->parent) ? 0 : create(layout, node->parent, RESERVE_FOLDER);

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
    if (node_exists(file->parent) || create(layout, file->parent, RESERVE_FOLDER) == 0)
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

/* The ceiling only steps in for a planner that has failed, and needs no folder for a socket. */
static int create_file(struct layout *layout, struct node *node)
{
    struct node *holder = tree_child(&layout->tree, node->parent, RESERVED_FOLDER);
    int result = 0;

    if (layout->source.dry || !excludes_can_cover(layout, node))
        return create(layout, node, RESERVE_SOCKET);
    if (!node_exists(holder))
        result = create(layout, holder, RESERVE_FOLDER);
    return result < 0 ? result : create(layout, node, RESERVE_LINK);
}

static int reserve(struct layout *layout, struct node *node)
{
    struct node *first = node;

    while (!node_exists(first->parent))
        first = first->parent;
    if ((effective_inherited(first) != ACCESS_WRITE && !layout->source.wide) ||
        first->parent->unreserved)
        return 0;
    /* A file that is in the way holds the name just as well. */
    if (!node_is_folder(first->parent))
        tree_pin_from(first->parent);
    for (const struct node *made = node; made != first->parent; made = made->parent)
        if (streq(made->name, ".git"))
            return 0;
    return node->reservation == RESERVE_LINK ? create_file(layout, node)
                                             : create(layout, node, node->reservation);
}

/* The folder above is read-only inside. Nothing is lost without this one. */
static int make_opening(struct layout *layout, struct node *node)
{
    if (node_is_folder(node->parent) && node->effective.access == ACCESS_WRITE)
        create(layout, node, RESERVE_FOLDER);
    return 0;
}

static int settle(struct layout *layout, struct node *node)
{
    if (node->unreachable || !node->parent)
        return 0;
    if (!node_exists(node) && node->own && node->marks[MARK_WRITE])
        return create(layout, node, RESERVE_FOLDER);
    if (!node_exists(node) && node->reservation != RESERVE_NOTHING && !layout->source.only_tidy &&
        !layout->source.hasty)
        return node->unprotected ? make_opening(layout, node) : reserve(layout, node);
    if (!node_exists(node) || !node->unwanted || layout->source.dry ||
        effective_inherited(node) != ACCESS_WRITE)
        return 0;
    return change(layout, node, RESERVE_NOTHING, NULL);
}

int reserve_missing(struct layout *layout, char **error)
{
    for (struct node *node = layout->tree.root; node; node = node->next) {
        int result = settle(layout, node);

        if (node->marks[MARK_PROTECT] || node->marks[MARK_DENY_WRITE])
            node->reserved = reserve_holds(layout, node);
        /* The command may be the one to free the disk. It then makes no file, but in the sandbox's
         * own folders. */
        if (reservation_lacks_room(result) && layout->source.can_starve &&
            !path_own_folder(node->path)) {
            layout->starved = node;
            result = 0;
        }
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
