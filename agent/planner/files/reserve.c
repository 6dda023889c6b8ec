#include "agent/planner/files/reserve.h"

#include "agent/lib/text.h"
#include "agent/planner/files/effective.h"
#include "agent/planner/link.h"

/* RESERVE_NOTHING removes a file. A failure that shows the change to be needless is none. */
static int change(struct layout *layout, struct node *node, enum reservation kind)
{
    CLEANUP(wire_clear) struct wire_message request = WIRE_MESSAGE(ASK_RESERVE);
    int result;

    wire_add(&request, FIELD_PATH, node->path);
    wire_add_bits(&request, FIELD_FLAGS, node->own ? OPEN_OWN : 0);
    wire_add_bits(&request, WIRE_NUMBER, kind);
    wire_add_bits(&request, FIELD_VIEW, layout->source.view);
    wire_add(&request, FIELD_HINT, plan_project(layout->plan));
    result = link_ask(&request, NULL, NULL);
    layout->tree.unsettled = true;
    tree_restat(&layout->tree, node);
    return reservation_is_needless(result) ? 0 : result;
}

void reserve_touch(struct layout *layout, struct node *index)
{
    change(layout, index, RESERVE_TOUCH);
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
        return change(layout, node, kind);
    node->status.st_mode = kind == RESERVE_FOLDER ? S_IFDIR : S_IFREG;
    node->status.st_uid = layout->tree.uid;
    node->reservation = kind;
    node->imagined = true;
    return 0;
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
    return create(layout, node, node->reservation);
}

/* The folder above is read-only inside. Without the file, `git clean` would fail on this one. */
static int make_opening(struct layout *layout, struct node *node)
{
    struct node *ignore;
    int result;

    if (!node_is_folder(node->parent) || node->effective.access != ACCESS_WRITE)
        return 0;
    if ((result = create(layout, node, RESERVE_FOLDER)) < 0 || !node_is_folder(node) ||
        layout->source.dry)
        return result;
    ignore = tree_child(&layout->tree, node, ".gitignore");
    effective_derive(ignore, false);
    return create(layout, ignore, RESERVE_IGNORE);
}

static int settle(struct layout *layout, struct node *node)
{
    if (node->unreachable || !node->parent)
        return 0;
    if (!node_exists(node) && node->own && node->marks[MARK_WRITE])
        return create(layout, node, RESERVE_FOLDER);
    if (!node_exists(node) && node->reservation != RESERVE_NOTHING && !layout->source.only_tidy)
        return node->unprotected ? make_opening(layout, node) : reserve(layout, node);
    if (!node_exists(node) || !node->unwanted || layout->source.dry ||
        effective_inherited(node) != ACCESS_WRITE)
        return 0;
    return change(layout, node, RESERVE_NOTHING);
}

int reserve_missing(struct layout *layout, char **error)
{
    for (struct node *node = layout->tree.root; node; node = node->next) {
        int result = settle(layout, node);

        if ((node->marks[MARK_PROTECT] || node->marks[MARK_DENY_WRITE]) &&
            (node->status.st_mode & RESERVED_BIT))
            node->reserved = S_ISSOCK(node->status.st_mode) ||
                             (node_is_folder(node) && tree_is_empty(&layout->tree, node));
        if (node->unprotected && node_exists(node))
            node->parent->reserved = false;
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
