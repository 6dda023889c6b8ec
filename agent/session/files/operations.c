#include "agent/session/files/operations.h"

#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/session/files/effective.h"

#define NO_OPERATION (-1)

static bool uses_landlock(const struct layout *layout)
{
    return layout->source.landlock &&
           !(layout->plan->flags & (PLAN_NESTED | PLAN_NARROWED | PLAN_DEBUGGING));
}

/* Landlock is no help where the account may have sockets of its own. */
static bool needs_mask(const struct layout *layout, const struct node *node)
{
    const struct effective *effective = &node->effective;

    if (!node->host_socket || effective->access <= ACCESS_HIDDEN)
        return false;
    return !effective->rules[MARK_PASS] &&
           (effective->rules[MARK_WRITE] || node->shadowed || !uses_landlock(layout) ||
            path_is_within(node->path, SSSD_SOCKET_DIR));
}

static void hide_if_host_socket(const struct layout *layout, struct node *node)
{
    static const struct rule rule = {RULE_IMPLIED, true, "a socket of the host's"};

    if (needs_mask(layout, node)) {
        node->effective.access = ACCESS_HIDDEN;
        node->effective.rules[MARK_HIDE] = &rule;
    }
}

static bool passes_sockets(const struct rule *pass)
{
    return pass && pass->kind != RULE_DEVICE;
}

static bool is_hidden_by(const struct node *node, enum rule_kind kind)
{
    return node->marks[MARK_HIDE] && node->marks[MARK_HIDE]->kind == kind;
}

/* Tools do without a credential that is missing, and crash on one that they cannot read. */
static bool looks_absent(const struct node *node)
{
    return is_hidden_by(node, RULE_CREDENTIAL) && node->effective.access == ACCESS_HIDDEN &&
           effective_inherited(node) < ACCESS_WRITE && !node->ruled_below && !node->had;
}

/* A folder that looked empty would tell git, tar and rsync that its files were deleted. */
static unsigned hidden_folder_flags(const struct node *node)
{
    if (is_hidden_by(node, RULE_SEAL) ||
        (effective_inherited(node) < ACCESS_WRITE && (node->ruled_below || looks_absent(node))))
        return FILE_LISTABLE;
    return node->ruled_below || node->leads_to_account || node->tracked ? FILE_PASSABLE : 0;
}

static int choose(const struct node *node)
{
    enum access from = effective_inherited(node), to = node->effective.access;
    const struct rule *pass = node->effective.rules[MARK_PASS];

    if (node_exists(node) && node->had > to)
        return to <= ACCESS_HIDDEN ? OPERATION_HIDE : OPERATION_READ_ONLY;
    if (!node_exists(node) || to == ACCESS_ABSENT)
        return NO_OPERATION;
    if (!node->parent || (!node->parent->parent && S_ISLNK(node->status.st_mode)))
        return NO_OPERATION;
    if (node->own && effective_starts_afresh(node) && node->parent->effective.covered)
        from = ACCESS_HIDDEN;
    if (node->substitute && to != ACCESS_HIDDEN)
        return OPERATION_SUBSTITUTE;
    if (node->database && from == ACCESS_READ && to == ACCESS_READ)
        return OPERATION_DATABASE;
    if (node->screened)
        return OPERATION_SCREEN;
    if (from <= ACCESS_READ && to == ACCESS_READ &&
        passes_sockets(from == to ? node->marks[MARK_PASS] : pass))
        return OPERATION_SOCKET;
    if (from == to)
        return node->parent->screened && !S_ISLNK(node->status.st_mode) ? OPERATION_ENTRY
                                                                        : NO_OPERATION;
    if (to == ACCESS_HIDDEN)
        return looks_absent(node) && !node_is_folder(node) ? OPERATION_MISSING : OPERATION_HIDE;
    if (to == ACCESS_PRIVATE)
        return OPERATION_PRIVATE;
    if (to == ACCESS_WRITE)
        return OPERATION_WRITE;
    if (from > ACCESS_READ)
        return node->reserved && S_ISSOCK(node->status.st_mode) ? OPERATION_MISSING
                                                                : OPERATION_READ_ONLY;
    return pass ? OPERATION_DEVICE : OPERATION_SHOW;
}

/* What narrows is mended in place when its file is replaced. What widens is of one very file. */
static int add(struct layout *layout, enum operation_kind kind, const struct node *node)
{
    struct operation *operation = &layout->operations[layout->n_operations++];
    bool identify;

    *operation = (struct operation){kind, node};
    /* A live view can be given any other entry. */
    if (kind == OPERATION_ENTRY && !node->ruled_below)
        return 0;
    identify = (operation_widens(kind) || kind == OPERATION_ENTRY) && node_is_folder(node);
    return list_take(&layout->key,
                     text_format("%d %jx:%jx %s", kind,
                                 identify ? (uintmax_t)node->status.st_dev : 0,
                                 identify ? (uintmax_t)node->status.st_ino : 0, node->path));
}

static int add_socket_path(struct layout *layout, const struct node *node, int kind)
{
    const struct rule *pass = node->marks[MARK_PASS];

    if ((kind != OPERATION_WRITE || node->record) && kind != OPERATION_PRIVATE &&
        !(pass && pass->kind == RULE_SOCKET && node->effective.access > ACCESS_HIDDEN))
        return 0;
    /* A Landlock rule is bound to a file, so a replaced socket needs a new one. */
    if (list_take(&layout->key, text_format("%jx", (uintmax_t)node->status.st_ino)) < 0)
        return -ENOMEM;
    return list_add(&layout->socket_paths, node->path);
}

static void flag_ruled_above(const struct node *node)
{
    for (struct node *above = node->parent; above && !above->ruled_below; above = above->parent)
        above->ruled_below = true;
}

/* Otherwise `mv .git x` would free the name, and take the files out of the next view's rules. */
static size_t pin_ancestors(struct layout *layout)
{
    size_t count = 0;

    for (struct node *node = layout->tree.root; node; node = node->next, count++) {
        hide_if_host_socket(layout, node);
        if (choose(node) == NO_OPERATION)
            continue;
        tree_pin_from(node->parent);
        flag_ruled_above(node);
    }
    return count;
}

int operations_derive(struct layout *layout, char **error)
{
    int result = 0;

    layout->operations = calloc(pin_ancestors(layout) + 1, sizeof(*layout->operations));
    if (!layout->operations)
        return text_fail(error, -ENOMEM, "out of memory");
    for (struct node *node = layout->tree.root; node && result == 0; node = node->next) {
        int kind = choose(node);

        /* Only now is it known whether the sandbox's /var/tmp has to be brought back. */
        if (kind != NO_OPERATION)
            flag_ruled_above(node);
        node->effective.covered =
            kind != NO_OPERATION || (node->parent && node->parent->effective.covered);
        if (kind == NO_OPERATION && node_exists(node) && effective_needs_pin(node))
            kind = OPERATION_PIN;
        if (kind != NO_OPERATION)
            result = add(layout, kind, node);
        if (result == 0)
            result = add_socket_path(layout, node, kind);
        if (layout->n_operations > OPERATIONS_MAX)
            return text_fail(error, -E2BIG,
                             "the file rules apply to more than %d paths, such as %s; name whole "
                             "folders in the policy",
                             OPERATIONS_MAX, node->path);
    }
    if (layout->starved)
        list_add(&layout->key, "starved");
    return result < 0 ? text_fail(error, result, "out of memory") : 0;
}

static void write_operation(struct wire_message *request, enum operation_kind kind,
                            const struct node *node)
{
    struct file_operation operation = {
        kind,
        (node->own ? FILE_OWN : 0) | (node_is_folder(node) ? FILE_FOLDER : 0) |
            (S_ISLNK(node->status.st_mode) && !node->substitute ? FILE_LINK : 0) |
            (node->parent->screened ? FILE_IN_SCREEN : 0) |
            (node->ruled_below ? FILE_RULED_BELOW : 0) | (node->had ? FILE_WAS_OPEN : 0),
        node->status.st_dev, node->status.st_ino, .path = node->path};

    if (kind == OPERATION_HIDE && node_is_folder(node))
        operation.flags |= hidden_folder_flags(node);
    if (node->parent->screened && looks_absent(node))
        operation.flags |= FILE_LEFT_OUT;
    if (kind == OPERATION_SUBSTITUTE && node->substitute)
        snprintf(operation.source, sizeof(operation.source), "%s", basename(node->substitute));
    operation_add(request, &operation);
}

void operations_write(const struct layout *layout, struct wire_message *request)
{
    for (size_t i = 0; i < layout->n_operations; i++) {
        const struct operation *operation = &layout->operations[i];

        write_operation(request, operation->kind, operation->node);
        for (const struct node *node = operation->node->next;
             node && operation->kind == OPERATION_SCREEN; node = node->next)
            if (node->parent == operation->node && node_exists(node) && !looks_absent(node))
                write_operation(request, OPERATION_NAME, node);
    }
    wire_append(request, &layout->likenesses);
}
