#include "agent/views/standing.h"

#include "agent/base/cleanup.h"
#include "agent/views/path.h"

bool standing_starts_afresh(const struct node *node)
{
    return (node->own || node->shadowed) && streq(node->path, path_frame_folder(node->path));
}

static enum access unruled_access(const struct node *node)
{
    if (node->shadowed)
        return ACCESS_ABSENT;
    return node->own && path_is_temporary(node->path) ? ACCESS_WRITE : ACCESS_READ;
}

enum access standing_inherited(const struct node *node)
{
    /* The root stays as the frame has it, whatever its standing. */
    if (!node->parent || !node->parent->parent || standing_starts_afresh(node))
        return unruled_access(node);
    return node->parent->standing.access;
}

bool standing_needs_pin(const struct node *node)
{
    return node->pins && !standing_starts_afresh(node) &&
           standing_inherited(node) >= (node->pins & PIN_ALWAYS ? ACCESS_PRIVATE : ACCESS_WRITE);
}

/*
 * The longer path wins, but only a managed rule opens a managed deny, and only a workspace a
 * `permissions` deny. A pattern is as long as its part before the first wildcard.
 */
static bool reopens(const struct standing *above, const struct node *node, enum mark mark)
{
    const struct rule *rule = node->marks[mark];

    if (!rule || rule->kind == RULE_IMPLIED || (above->forbid && rule->kind != RULE_WORKSPACE) ||
        above->hidden_at + node->wild[mark] > node->depth)
        return false;
    return !above->managed_hide || (rule->managed && above->managed_hide->kind != RULE_SEAL);
}

static void derive_hiding(struct standing *standing, const struct node *node)
{
    const struct rule *hide = node->marks[MARK_HIDE];

    if (reopens(standing, node, MARK_READ) || reopens(standing, node, MARK_WRITE) ||
        (!node_is_folder(node) && reopens(standing, node, MARK_PASS)))
        standing->rules[MARK_HIDE] = standing->managed_hide = standing->forbid = NULL;
    if (!hide || (standing->managed_hide && standing->managed_hide->kind == RULE_SEAL))
        return;
    standing->rules[MARK_HIDE] = hide;
    standing->hidden_at = node->depth;
    if (node->forbid)
        standing->forbid = node->forbid;
    if (hide->managed)
        standing->managed_hide = hide;
}

static enum access derive_access(const struct node *node, bool private_home)
{
    const struct rule *const *rules = node->standing.rules;
    enum access inherited = standing_inherited(node), unruled = unruled_access(node);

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

void standing_derive(struct node *node, bool private_home)
{
    struct standing *standing = &node->standing;

    *standing = (struct standing){0};
    if (node->parent && !standing_starts_afresh(node))
        *standing = node->parent->standing;
    derive_hiding(standing, node);
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        if (mark != MARK_HIDE && node->marks[mark])
            standing->rules[mark] = node->marks[mark];
    standing->access = derive_access(node, private_home);
}
