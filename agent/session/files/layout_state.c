#include "agent/session/files/layout_state.h"

#include "agent/session/files/effective.h"

bool layout_admit(struct layout *layout, const struct node *node)
{
    const struct list *admitted = layout->source.admitted;

    if (admitted && node->status.st_uid == layout->tree.uid && !list_has(admitted, node->path)) {
        layout->deferred = true;
        return false;
    }
    tree_fail(&layout->tree, list_add(&layout->admitted, node->path), node->path);
    return true;
}

bool layout_is_private_home(const struct layout *layout, const struct node *node)
{
    return (layout->plan->flags & PLAN_PRIVATE_HOME) && node == layout->home &&
           !layout->tree.unprivileged;
}

void layout_derive_new(struct layout *layout)
{
    for (struct node *node = layout->derived ? layout->derived->next : layout->tree.root; node;
         node = node->next)
        effective_derive(layout->derived = node, layout_is_private_home(layout, node));
}

struct node *layout_look_up(struct layout *layout, const char *path)
{
    struct node *host = tree_resolve(&layout->tree, layout->tree.root, path, &(struct route){true});
    struct node *own = tree_find(&layout->tree, layout->tree.root, path);

    layout_derive_new(layout);
    for (const struct node *node = host; node && node->shadowed; node = node->parent)
        if (node->effective.access > ACCESS_HIDDEN)
            return host;
    return own;
}
