#include "agent/session/files/effective.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/path.h"

#include <sys/param.h>

bool effective_starts_afresh(const struct node *node)
{
    return (node->own || node->shadowed) && streq(node->path, path_own_folder(node->path));
}

bool effective_is_fenced(const struct node *node)
{
    const struct rule *hide = node->effective.rules[MARK_HIDE];

    return hide && hide->kind == RULE_FENCE;
}

static enum access unruled_access(const struct node *node)
{
    if (node->shadowed)
        return ACCESS_ABSENT;
    return node->own && path_is_temporary(node->path) ? ACCESS_WRITE : ACCESS_READ;
}

enum access effective_inherited(const struct node *node)
{
    /* The root stays as the base has it, whatever its effective. */
    if (!node->parent || !node->parent->parent || effective_starts_afresh(node))
        return unruled_access(node);
    return node->parent->effective.access;
}

bool effective_needs_pin(const struct node *node)
{
    return node->pins && !effective_starts_afresh(node) &&
           effective_inherited(node) >= (node->pins & PIN_ALWAYS ? ACCESS_PRIVATE : ACCESS_WRITE);
}

/*
 * The longer path wins, but only a managed rule opens a managed deny, and only a workspace a
 * `permissions` deny. A pattern is as long as its part before the first wildcard.
 */
static bool reopens(const struct effective *above, const struct node *node, enum mark mark)
{
    const struct rule *rule = node->marks[mark];

    if (!rule || rule->kind == RULE_IMPLIED || above->closed ||
        (above->forbid && rule->kind != RULE_WORKSPACE) ||
        above->hidden_at + node->wild[mark] > node->depth)
        return false;
    return !above->managed_hide || (rule->managed && above->managed_hide->kind != RULE_SEAL);
}

static void derive_hiding(struct effective *effective, const struct node *node)
{
    const struct rule *hide = node->marks[MARK_HIDE];

    if (reopens(effective, node, MARK_READ) || reopens(effective, node, MARK_WRITE) ||
        (!node_is_folder(node) && reopens(effective, node, MARK_PASS)))
        effective->rules[MARK_HIDE] = effective->managed_hide = effective->forbid = NULL;
    if (!hide || (effective->managed_hide && effective->managed_hide->kind == RULE_SEAL))
        return;
    effective->rules[MARK_HIDE] = hide;
    effective->hidden_at = node->depth;
    if (node->forbid)
        effective->forbid = node->forbid;
    if (hide->managed)
        effective->managed_hide = hide;
}

/*
 * A fence hides what no other rule decides on. So it opens nothing, and gives way to a writable
 * root or an allowRead at any depth, above it too.
 */
static void derive_fence(struct effective *effective, const struct node *node, bool private_home)
{
    const struct rule *mask = node->marks[MARK_MASK], *write = node->marks[MARK_WRITE];

    if (node->fence && (!effective->fence || node->fence->managed))
        effective->fence = node->fence;
    effective->lift = MAX(effective->lift, node->lift);
    if (private_home || (write && write->kind == RULE_IMPLIED))
        effective->lift = LIFT_ANY;
    else if (mask && !node_is_folder(node))
        effective->lift = MAX(effective->lift, lift_of(mask));
    if (effective->fence && effective->lift < lift_of(effective->fence) &&
        !effective->rules[MARK_HIDE])
        effective->rules[MARK_HIDE] = effective->fence;
}

static enum access derive_access(const struct node *node, bool private_home)
{
    const struct rule *const *rules = node->effective.rules;
    enum access inherited = effective_inherited(node), unruled = unruled_access(node);

    if (rules[MARK_HIDE])
        return inherited == ACCESS_ABSENT ? ACCESS_ABSENT : ACCESS_HIDDEN;
    if (node->record)
        return ACCESS_WRITE;
    if (rules[MARK_WRITE] || unruled == ACCESS_WRITE)
        return rules[MARK_DENY_WRITE] || rules[MARK_PROTECT] ? ACCESS_READ : ACCESS_WRITE;
    if (private_home || inherited == ACCESS_PRIVATE)
        return rules[MARK_DENY_WRITE] ? ACCESS_READ : ACCESS_PRIVATE;
    return rules[MARK_READ] || rules[MARK_PASS] ? ACCESS_READ : unruled;
}

void effective_derive(struct node *node, bool private_home)
{
    struct effective *effective = &node->effective;

    *effective = (struct effective){0};
    if (node->parent && !effective_starts_afresh(node))
        *effective = node->parent->effective;
    if (node->unprotected && node->parent && node->parent->parent)
        effective->rules[MARK_PROTECT] = node->parent->parent->effective.rules[MARK_PROTECT];
    if (effective_is_fenced(node))
        effective->rules[MARK_HIDE] = NULL;
    derive_hiding(effective, node);
    derive_fence(effective, node, private_home);
    effective->closed |= node->crowded;
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        if (mark != MARK_HIDE && node->marks[mark])
            effective->rules[mark] = node->marks[mark];
    effective->access = derive_access(node, private_home);
}
