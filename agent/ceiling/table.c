#include "agent/ceiling/table.h"

#include "agent/lib/path.h"
#include "agent/session/files/effective.h"
#include "agent/session/files/marks.h"

#define ANY_OPENING (CEILING_ANY_READ | CEILING_ANY_WRITE | CEILING_ANY_SOCKET)

struct writer {
    struct layout *layout;
    unsigned flags;
    struct wire_message *table;
};

static bool is_masked(const struct node *node)
{
    const struct rule *hide = node->effective.rules[MARK_HIDE];

    return node->marks[MARK_MASK] && (!hide || hide == node->marks[MARK_MASK]);
}

static unsigned find_grants(const struct writer *writer, const struct node *node)
{
    const struct rule *const *rules = node->effective.rules, *pass = rules[MARK_PASS];
    enum access access = node->effective.access;
    unsigned grants = 0;

    if (is_masked(node))
        return S_ISREG(node->status.st_mode) ? GRANT_MASK : 0;
    if (rules[MARK_HIDE])
        return 0;
    if (access >= ACCESS_READ || (writer->flags & ANY_OPENING))
        grants |= GRANT_READ;
    if (access == ACCESS_WRITE || ((writer->flags & CEILING_ANY_WRITE) && !node->own &&
                                   !rules[MARK_DENY_WRITE] && !rules[MARK_PROTECT]))
        grants |= GRANT_WRITE;
    if (pass && pass->kind == RULE_DEVICE)
        grants |= GRANT_DEVICE;
    if ((pass && pass->kind != RULE_DEVICE) || (writer->flags & CEILING_ANY_SOCKET))
        grants |= GRANT_SOCKET;
    if ((writer->flags & CEILING_ANY_MASK) && marks_is_the_accounts(writer->layout, node))
        grants |= GRANT_OWN_MASK;
    if (node == writer->layout->home && (writer->layout->plan->flags & PLAN_PRIVATE_HOME) &&
        !rules[MARK_DENY_WRITE])
        grants |= GRANT_HOME;
    return node->database ? grants | GRANT_DATABASE : grants;
}

/* The base has a few of the host's files, such as /dev/log. Only the rules for its own side count
 * there. */
static bool is_in_base(const struct layout *layout, const struct node *node)
{
    struct stat own;

    return node->shadowed &&
           fstatat(layout->tree.base_root, node->path + 1, &own, AT_SYMLINK_NOFOLLOW) == 0 &&
           own.st_dev == node->status.st_dev && own.st_ino == node->status.st_ino;
}

static bool starts_hiding(const struct node *node)
{
    return is_masked(node) || (node->effective.rules[MARK_HIDE] &&
                               (effective_starts_afresh(node) || !node->parent->parent ||
                                !node->parent->effective.rules[MARK_HIDE]));
}

/*
 * What every view must have there. The planner's own layouts have all of it, so the terms must say
 * when they do not: a protected name, for one, stays writable in a private home and during a clone.
 */
static struct file_operation find_restriction(const struct writer *writer, const struct node *node)
{
    unsigned when = node->own || node->shadowed ? FORCE_IF_ORIGINAL : 0;
    mode_t mode = node->status.st_mode;

    if (!node_exists(node) || !node->parent || (S_ISLNK(mode) && !node->reserved) ||
        is_in_base(writer->layout, node))
        return (struct file_operation){OPERATION_NONE};
    if (starts_hiding(node))
        return (struct file_operation){node->imagined ? OPERATION_NONE : OPERATION_HIDE, when};
    if (node->effective.rules[MARK_HIDE] || node->substitute || node->record ||
        node->parent->effective.closed)
        return (struct file_operation){OPERATION_NONE};
    if (node->host_socket && S_ISSOCK(mode) &&
        (find_grants(writer, node) & (GRANT_READ | GRANT_SOCKET)) == GRANT_READ &&
        !node->effective.rules[MARK_PASS])
        return (struct file_operation){OPERATION_HIDE, FORCE_IF_ORIGINAL | FORCE_IF_REACHABLE};
    if ((!node->marks[MARK_DENY_WRITE] && !node->marks[MARK_PROTECT]) || S_ISCHR(mode) ||
        S_ISBLK(mode) || (node->own && !path_is_temporary(node->path)))
        return (struct file_operation){OPERATION_NONE};
    if (!node->marks[MARK_DENY_WRITE])
        when |= FORCE_IF_ORIGINAL |
                (node->status.st_uid == writer->layout->tree.uid ? FORCE_IF_FRESH : 0);
    if (node->imagined)
        when |= FORCE_IF_FRESH;
    return (struct file_operation){(node->reserved && S_ISSOCK(mode)) ||
                                           (node->imagined && S_ISREG(mode))
                                       ? OPERATION_MISSING
                                       : OPERATION_READ_ONLY,
                                   when};
}

/* Otherwise a rename would take the file out of the rules. */
static void pin_ancestors(const struct writer *writer)
{
    for (struct node *node = writer->layout->tree.root; node; node = node->next) {
        struct file_operation entry = find_restriction(writer, node);
        bool is_firm = !(entry.flags & (FORCE_IF_FRESH | FORCE_IF_REACHABLE)) &&
                       (!(entry.flags & FORCE_IF_ORIGINAL) || node->own);

        for (struct node *above = node->parent; above && entry.kind != OPERATION_NONE;
             above = above->parent)
            above->pins |= is_firm ? PIN_ALWAYS : PIN_IF_SHARED;
    }
}

/* Gives true if every view pays a mount for it. */
static bool write_node(const struct writer *writer, const struct node *node)
{
    struct file_operation entry = find_restriction(writer, node);
    unsigned grants = find_grants(writer, node);
    bool is_top = !node->parent || effective_starts_afresh(node);
    bool may_move = !is_top && (node->parent->effective.access >= ACCESS_PRIVATE ||
                                (find_grants(writer, node->parent) & GRANT_WRITE));

    if (entry.kind == OPERATION_NONE && node->pins && node_exists(node) && may_move &&
        !node->substitute) {
        entry.kind = OPERATION_PIN;
        entry.flags =
            (node->pins & PIN_ALWAYS) && !node->imagined ? 0 : FORCE_IF_FRESH | FORCE_IF_ORIGINAL;
        entry.flags |= node->own || node->shadowed ? FORCE_IF_ORIGINAL : 0;
    }
    if (node->imagined && entry.kind != OPERATION_NONE)
        entry.source[0] = (char)node->reservation;
    else if (node->substitute && (grants & GRANT_READ))
        snprintf(entry.source, sizeof(entry.source), "%s", basename(node->substitute));
    if (entry.kind == OPERATION_NONE && !*entry.source && !is_top &&
        grants == (find_grants(writer, node->parent) & GRANT_INHERITED))
        return false;
    entry.flags |= grants | (node->own ? FILE_OWN : 0);
    entry.inode = entry.kind == OPERATION_NONE ? 0 : node->status.st_ino;
    entry.path = node->path;
    operation_add(writer->table, &entry);
    return entry.kind != OPERATION_NONE && !(entry.flags & FORCE_IF_REACHABLE);
}

static bool is_in_linked_repository(const struct node *node)
{
    const struct rule *write = node->effective.rules[MARK_WRITE];

    return write && write->kind == RULE_IMPLIED && !node->record;
}

size_t table_write(struct layout *layout, struct layout *linked, unsigned flags,
                   struct wire_message *table)
{
    const struct writer plain = {layout, flags, table}, with_hints = {linked, flags, table};
    size_t mounts = 0;

    pin_ancestors(&plain);
    for (const struct node *node = layout->tree.root; node; node = node->next)
        if (!linked || !is_in_linked_repository(layout_same(linked, node)))
            mounts += write_node(&plain, node);
    if (!linked)
        return mounts;
    pin_ancestors(&with_hints);
    for (const struct node *node = linked->tree.root; node; node = node->next)
        if (is_in_linked_repository(node))
            write_node(&with_hints, node);
    return mounts;
}
