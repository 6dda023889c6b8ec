#include "agent/session/files/crossed.h"

#include "agent/session/files/effective.h"

/* Half of a sandbox's findings, so that a flood of these leaves room for the other kinds. */
#define CROSSED_MAX 128

static bool is_new(const struct layout *before, const struct node *node)
{
    const struct node *old = tree_nearest(&before->tree, node->path);

    return !streq(old->path, node->path) || !node_exists(old);
}

static bool is_made_inside(const struct layout *layout, const struct node *node)
{
    return node_exists(node) && node->status.st_uid == layout->tree.uid && !node->reserved &&
           effective_inherited(node) == ACCESS_WRITE;
}

static void look_at(struct layout *layout, const struct layout *before, const char *path,
                    struct list *known)
{
    struct node *node =
        tree_resolve(&layout->tree, layout->tree.root, path, &(struct route){.keep_last = true});

    if (!is_made_inside(layout, node) || !is_new(before, node) || list_has(known, node->path))
        return;
    list_add(known, node->path);
    node->finding = known->count < CROSSED_MAX
                        ? "the account made it, though a rule denies writing there"
                        : "the account made it, though a rule denies writing there; further such "
                          "files are not reported";
}

void crossed_find(struct layout *layout, const struct layout *before, struct list *known)
{
    for (size_t i = 0; i < layout->plan->n_rules; i++) {
        const struct list *paths = &layout->expansion.paths[i];

        if (layout->plan->rules[i].kind != RULE_DENY_WRITE)
            continue;
        for (size_t j = 0; j < paths->count && known->count < CROSSED_MAX; j++)
            if (!streq(strrchr(paths->items[j], '/'), WALK_CROWDED))
                look_at(layout, before, paths->items[j], known);
    }
}
