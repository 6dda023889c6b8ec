#include "agent/session/files/layout.h"

#include "agent/lib/path.h"
#include "agent/lib/plan_protocol.h"
#include "agent/lib/text.h"
#include "agent/session/files/below.h"
#include "agent/session/files/crowd.h"
#include "agent/session/files/effective.h"
#include "agent/session/files/excludes.h"
#include "agent/session/files/fence.h"
#include "agent/session/files/git.h"
#include "agent/session/files/git_settings.h"
#include "agent/session/files/layer.h"
#include "agent/session/files/marks.h"
#include "agent/session/files/missing.h"
#include "agent/session/files/operations.h"
#include "agent/session/files/protect.h"
#include "agent/session/files/screen.h"
#include "agent/session/files/services.h"
#include "agent/session/files/tracked.h"

#define LAYER_ROUNDS_MAX 4

static void apply_rule(struct layout *layout, const struct rule *rule, const char *path)
{
    struct node *root = layout->tree.root, *node;
    const char *unused;

    if (rule_hides(rule))
        marks_narrow(layout, root, path, rule->kind == RULE_MASK ? MARK_MASK : MARK_HIDE, rule,
                     RESERVE_NOTHING);
    else if (rule->kind == RULE_DENY_WRITE)
        marks_narrow(layout, root, path, MARK_DENY_WRITE, rule, RESERVE_LINK);
    else if (rule->kind == RULE_FENCE)
        fence_mark(layout, rule);
    else if (rule->kind == RULE_HOME)
        protect_home(layout, layout->home = tree_find(&layout->tree, root, path));
    else if (rule->kind == RULE_PROJECT)
        protect_project(layout, tree_resolve(&layout->tree, root, path,
                                             &(struct route){layout->tree.unprivileged}));
    else if (rule->kind == RULE_WORKSPACE &&
             (node = marks_find_opening(layout, rule, path, &unused)))
        protect_workspace(layout, node);
}

static const char *ask_for_stand_in(struct layout *layout, struct node *file)
{
    const struct views_options *options = layout->source.options;
    CLEANUP(wipep) char *content = tree_read(&layout->tree, file);

    return options->mask(options->userdata, file->marks[MARK_MASK]->pattern, file->path, content);
}

/* A masked file that any other rule hides stays hidden. */
static void decide(struct layout *layout, struct node *node)
{
    bool private_home = layout_is_private_home(layout, node);

    effective_derive(node, private_home);
    if (!node->marks[MARK_MASK] || node->effective.access <= ACCESS_HIDDEN)
        return;
    if (S_ISREG(node->status.st_mode) && layout->source.options->mask)
        node->substitute = ask_for_stand_in(layout, node);
    if (node->substitute && streq(node->substitute, VIEWS_MASK_REFUSED))
        tree_fail(&layout->tree, -ENOMSG, node->path);
    if (!node->substitute) {
        node->marks[MARK_HIDE] = node->marks[MARK_MASK];
        effective_derive(node, private_home);
    }
}

/* Where they count, or can open anything, depends on the other rules. */
static bool is_accounts_deny(const struct rule *rule, void *layout)
{
    return !rule->managed && rule_narrows(rule);
}

static bool is_wide_read(const struct rule *rule)
{
    return rule_opens_reads(rule) && !path_is_literal(rule->pattern);
}

static bool comes_first(const struct rule *rule, void *layout)
{
    return !is_accounts_deny(rule, layout) && !is_wide_read(rule);
}

/* `Read(*)` matches every file of a workspace, and opens none. */
static bool is_useful_wide_read(const struct rule *rule, void *data)
{
    CLEANUP(freep) char *start = NULL;
    struct layout *layout = data;
    const struct node *node;

    if (!is_wide_read(rule))
        return false;
    if (!(start = path_from_pattern(rule->pattern, path_literal_length(rule->pattern))))
        tree_fail(&layout->tree, -ENOMEM, "/");
    node = tree_resolve(&layout->tree, layout->tree.root, start ? start : "/",
                        &(struct route){expand_means_host(&layout->tree, rule)});
    while (node && !node->shadowed && !node->marks[MARK_HIDE] && !node->fence)
        node = node->parent;
    if (!node)
        layout->skipped[rule - layout->plan->rules] =
            "nothing is hidden where its wildcard starts, and a wildcard opens no deny below that";
    return node != NULL;
}

static bool is_accounts_folder(const struct node *folder, void *layout)
{
    return marks_is_the_accounts(layout, folder);
}

static void run_pass(struct layout *layout, bool (*chooses)(const struct rule *, void *))
{
    expand_rules(&layout->expansion, layout->plan, &layout->tree, layout->source.walks,
                 &(struct expand_pass){chooses, is_accounts_folder, layout});
}

static void apply_rules(struct layout *layout, bool (*chooses)(const struct rule *, void *))
{
    for (size_t i = 0; i < layout->plan->n_rules && !layout->tree.error; i++) {
        const struct rule *rule = &layout->plan->rules[i];

        if (!chooses(rule, layout))
            continue;
        for (size_t j = 0; j < layout->expansion.paths[i].count; j++)
            apply_rule(layout, rule, layout->expansion.paths[i].items[j]);
        if (layout->expansion.confined[i] && rule_hides(rule))
            layout->skipped[i] = marks_not_the_accounts;
    }
}

static void flag_ways_to_account(struct layout *layout)
{
    for (struct node *node = layout->tree.root; node; node = node->next)
        if (node == layout->home || node->marks[MARK_WRITE])
            for (struct node *above = node; above; above = above->parent)
                above->leads_to_account = true;
}

/* What a live view was given stays mounted, whatever its rules now say. */
static void mark_what_was_given(struct layout *layout, const struct layout *before)
{
    for (size_t i = 0; before && i < before->n_operations; i++)
        if (operation_widens(before->operations[i].kind))
            tree_same(&layout->tree, before->operations[i].node)->had =
                before->operations[i].node->effective.access;
}

/* The link count is read before the file is covered, so a new file gets a second look. */
static void look_for_second_name(struct layout *layout, struct node *node)
{
    if ((!node->marks[MARK_HIDE] && !node->marks[MARK_MASK]) || !S_ISREG(node->status.st_mode))
        return;
    if (node->status.st_nlink > 1)
        node->finding = "it is hidden, but has another name by a hard link, which may not be";
    layout->tree.unsettled |= !layout->source.dry &&
                              node->parent->effective.access == ACCESS_WRITE &&
                              node->status.st_ctim.tv_sec + 1 >= layout->tree.started.tv_sec;
}

/* A task can hold on to a folder that the host has replaced. The new one shows with no event. */
static void look_below(struct layout *layout, const struct node *node)
{
    bool is_ruled = node->marks[MARK_HIDE] || node->marks[MARK_MASK];
    CLEANUP(closep)
    int real = is_ruled && !node->own && !node_exists(node) ? below_open(node->path, false) : -1;

    layout->tree.unsettled |= real >= 0;
}

/* For a step that needs the effective access of each node, and adds nodes with no mark. */
static void extend(struct layout *layout, void (*step)(struct layout *layout))
{
    layout_derive_new(layout);
    step(layout);
    layout_derive_new(layout);
}

static void resolve(struct layout *layout)
{
    expand_begin(&layout->expansion, layout->plan, &layout->tree);
    run_pass(layout, comes_first);
    if (layout->tree.error)
        return;
    /* A rule for /var would cover /var/tmp. */
    tree_find(&layout->tree, layout->tree.root, "/var/tmp");
    marks_open_up(layout);
    services_claim(layout);
    apply_rules(layout, comes_first);
    flag_ways_to_account(layout);
    run_pass(layout, is_accounts_deny);
    apply_rules(layout, is_accounts_deny);
    run_pass(layout, is_useful_wide_read);
    if (layout->tree.error)
        return;
    marks_open(layout, is_wide_read, true);
    if (layout->source.options->settings_file)
        protect_settings_file(layout, layout->source.options->settings_file);
    services_open(layout);
    marks_host_sockets(layout);
    marks_substitutes(layout);
    mark_what_was_given(layout, layout->source.before);
    extend(layout, git_protect_unseen_worktrees);
    crowd_close(layout);
    for (struct node *node = layout->tree.root; node; node = node->next) {
        decide(layout, node);
        look_for_second_name(layout, node);
        look_below(layout, node);
    }
    extend(layout, tracked_resolve);
    extend(layout, fence_keep_homes);
    extend(layout, screen_choose);
    layout->tree.unsettled |= layout->source.hasty;
}

/* Gives 1 if a task's layer has only now come to lie over what it has looked at. */
static int try_layout(struct plan *plan, const struct layout_source *source,
                      const struct list *asked, struct layout **layout, char **error)
{
    CLEANUP(layout_freep) struct layout *made = allocate(1, sizeof(*made));
    int result;

    /* What has happened until now is no news to this layout. */
    watch_catch_up();
    *made = (struct layout){plan_ref(plan), *source};
    made->skipped = allocate(plan->n_rules, sizeof(*made->skipped));
    made->tree =
        (struct tree){source->options->account.uid, source->options->unprivileged,
                      source->host_root, source->base_root, walks_are_watched(source->walks)};
    if (tree_init(&made->tree) == 0)
        resolve(made);
    result = made->tree.error;
    if (result == -E2BIG)
        return text_fail(error, result,
                         "the patterns for %s reach too many files; make them narrower",
                         made->tree.failed_path);
    if (result == -ENOMSG)
        return text_fail(error, result,
                         "%s has no value to mask, and its onExtractNoMatch is \"error\"",
                         made->tree.failed_path);
    if (result < 0)
        return text_fail(error, result, "cannot examine %s for the file rules: %m",
                         made->tree.failed_path);
    if (below_is_task() && !source->dry)
        result = layer_ask_for_layout(made, asked, error);
    if (result == 0)
        result = missing_settle(made, error);
    if (result == 0) {
        extend(made, excludes_resolve);
        extend(made, git_settings_resolve);
    }
    if (result == 0)
        result = operations_derive(made, error);
    if (result == 0)
        *layout = take_ptr(&made);
    return result;
}

int layout_new(struct plan *plan, const struct layout_source *source, struct layout **layout,
               char **error)
{
    CLEANUP(list_clear) struct list asked = {0};
    int result = below_is_task() && !source->dry && !source->view
                     ? layer_ask_for_plan(plan, &asked, error)
                     : 0;

    if (result == 0)
        result = try_layout(plan, source, &asked, layout, error);
    for (int i = 0; result > 0 && i < LAYER_ROUNDS_MAX; i++) {
        walks_distrust(source->walks);
        result = try_layout(plan, source, &asked, layout, error);
    }
    return result > 0 ? text_fail(error, -EAGAIN, "the writable roots keep changing") : result;
}

bool layout_is_current(const struct layout *layout)
{
    return tree_is_current(&layout->tree) && expand_is_current(&layout->expansion);
}

bool layout_is_heard(const struct layout *layout)
{
    return !layout->tree.is_deaf && !layout->shows_shadowed && expand_is_heard(&layout->expansion);
}

void layout_free(struct layout *layout)
{
    if (!layout)
        return;
    expand_clear(&layout->expansion);
    tree_clear(&layout->tree);
    wire_clear(&layout->likenesses);
    list_clear(&layout->key);
    list_clear(&layout->socket_paths);
    list_clear(&layout->admitted);
    free(layout->operations);
    free(layout->skipped);
    plan_unref(layout->plan);
    free(layout);
}

void layout_freep(struct layout **layout)
{
    layout_free(*layout);
}
