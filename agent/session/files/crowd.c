#include "agent/session/files/crowd.h"

#include "agent/session/files/marks.h"

/* The rest of OPERATIONS_MAX is for screens, and for what opens. */
#define WEIGHT_MAX 16000
/* A folder is closed in place of the one above it if it holds this share of all. */
#define SHARE 16

static const struct rule crowd = {RULE_IMPLIED, true, "too many paths below it match a rule"};

static bool hides(const struct node *node)
{
    return node->marks[MARK_HIDE] || node->marks[MARK_MASK];
}

static bool may_need_a_mount(const struct node *node)
{
    return (node_exists(node) || node->reservation != RESERVE_NOTHING) &&
           (hides(node) || node->marks[MARK_DENY_WRITE] || node->marks[MARK_PROTECT] ||
            (node->pins && !node_is_folder(node)));
}

static bool is_closed_above(const struct node *node)
{
    while ((node = node->parent))
        if (node->crowded && (node->marks[MARK_HIDE] || !node->hides_below))
            return true;
    return false;
}

static void weigh(const struct tree *tree)
{
    for (struct node *node = tree->root; node; node = node->next) {
        size_t added = 0;

        node->weight = 0;
        node->heaviest = NULL;
        if (!may_need_a_mount(node) || is_closed_above(node))
            continue;
        for (struct node *above = node; above; above = above->parent) {
            /* Each folder on the way needs a pin. */
            added += above == node || above->weight == 0;
            above->weight += added;
            above->hides_below |= hides(node);
            if (above->parent &&
                (!above->parent->heaviest || above->weight > above->parent->heaviest->weight))
                above->parent->heaviest = above;
        }
    }
}

static struct node *choose(struct node *root)
{
    struct node *node = root;

    while (node->heaviest && node->heaviest->heaviest &&
           (node->heaviest->weight >= root->weight / SHARE || marks_is_the_systems(node)))
        node = node->heaviest;
    return marks_is_the_systems(node) ? NULL : node;
}

void crowd_close(struct layout *layout)
{
    struct node *root = layout->tree.root, *folder;

    while (layout->tree.count > WEIGHT_MAX && (weigh(&layout->tree), root->weight > WEIGHT_MAX) &&
           (folder = choose(root))) {
        folder->crowded = true;
        folder->marks[folder->hides_below ? MARK_HIDE : MARK_DENY_WRITE] = &crowd;
    }
    for (struct node *node = root; node; node = node->next) {
        if (!node->crowded)
            continue;
        node->finding = hides(node)
                            ? "too many paths below it match a rule, so all of it is hidden"
                            : "too many paths below it match a rule, so all of it is read-only";
        layout->crowded = node;
        node->remedy = "remove those files outside the sandbox, or narrow the pattern";
    }
}
