#include "agent/session/files/missing.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/files/effective.h"
#include "agent/session/files/excludes.h"
#include "agent/session/files/reserve.h"

/* The ceiling only steps in for a planner that has failed, and needs no folder for a socket. */
static int create_file(struct layout *layout, struct node *node)
{
    struct node *holder = tree_child(&layout->tree, node->parent, RESERVED_FOLDER);
    int result = 0;

    if (layout->source.dry || !excludes_can_cover(layout, node))
        return reserve_create(layout, node, RESERVE_SOCKET);
    if (!node_exists(holder))
        result = reserve_create(layout, holder, RESERVE_FOLDER);
    return result < 0 ? result : reserve_create(layout, node, RESERVE_LINK);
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
    return node->reservation == RESERVE_LINK ? create_file(layout, node)
                                             : reserve_create(layout, node, node->reservation);
}

/* The folder above is read-only inside. Nothing is lost without this one. */
static int make_opening(struct layout *layout, struct node *node)
{
    if (node_is_folder(node->parent) && node->effective.access == ACCESS_WRITE)
        reserve_create(layout, node, RESERVE_FOLDER);
    return 0;
}

static int settle(struct layout *layout, struct node *node)
{
    if (node->unreachable || !node->parent)
        return 0;
    if (!node_exists(node) && node->own && node->marks[MARK_WRITE])
        return reserve_create(layout, node, RESERVE_FOLDER);
    if (!node_exists(node) && node->reservation != RESERVE_NOTHING && !layout->source.only_tidy &&
        !layout->source.hasty)
        return node->unprotected ? make_opening(layout, node) : reserve(layout, node);
    if (!node_exists(node) || !node->unwanted || layout->source.dry ||
        effective_inherited(node) != ACCESS_WRITE)
        return 0;
    return reserve_remove(layout, node);
}

int missing_settle(struct layout *layout, char **error)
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
                             "cannot keep the name %s from the account: %m; put that right, or set "
                             "sandbox.protectedPaths.reserveMissing to false",
                             node->path);
    }
    return 0;
}
