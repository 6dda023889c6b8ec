#include "agent/session/files/expand.h"

#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "managed/pattern.h"

#include <glob.h>

/* One pattern's share in a walk. */
struct share {
    struct share *next;
    struct list *paths;
    char *spelt_base;
    bool narrows;
};

struct held_walk {
    struct held_walk *next;
    struct node *base;
    struct walk_terms terms;
    struct list patterns;
    struct share *shares, **last_share; /* in the order of the patterns */
    struct walk *walk;
    uint64_t version;
};

struct search {
    struct expansion *expansion;
    struct tree *tree;
    struct list *paths;
    bool host_side;
    const struct expand_pass *pass;
    const struct rule *rule; /* NULL for a search of Paddock's own */
    bool *confined;
};

static bool is_for_account(const struct search *search)
{
    return search->rule && !search->rule->managed;
}

static bool narrows(const struct search *search)
{
    return search->rule && rule_narrows(search->rule);
}

static struct held_walk *hold_walk(const struct search *search, struct node *base)
{
    struct expansion *expansion = search->expansion;
    struct held_walk *held = expansion->walks;

    while (held &&
           (held->base != base || held->terms.for_account != is_for_account(search) || held->walk))
        held = held->next;
    if (!held) {
        held = allocate(1, sizeof(*held));
        *held =
            (struct held_walk){expansion->walks,
                               base,
                               {tree_root_of(search->tree, base), base->path, base->status.st_ino,
                                is_for_account(search), search->rule != NULL},
                               .last_share = &held->shares};
        expansion->walks = held;
    }
    return held;
}

static int spend(struct search *search, size_t steps)
{
    search->expansion->n_steps += is_for_account(search) ? steps : 0;
    return search->expansion->n_steps > EXPAND_STEPS_MAX ? -E2BIG : 0;
}

static int join_walk(struct search *search, struct node *base, const char *spelt, const char *rest)
{
    struct held_walk *held = hold_walk(search, base);
    struct share *share = allocate(1, sizeof(*share));

    *share = (struct share){NULL, search->paths, copy_text(spelt), narrows(search)};
    *held->last_share = share;
    held->last_share = &share->next;
    return list_add(&held->patterns, rest);
}

static int descend(struct search *search, const char *spelt, const char *rest);

/* `rest` starts with a component that has a wildcard. */
static int match_entries(struct search *search, struct node *folder, const char *spelt,
                         const char *rest)
{
    CLEANUP(list_clear) struct list names = {0};
    CLEANUP(freep) char *glob = strndup(rest, strcspn(rest, "/"));
    size_t from = search->paths->count;
    int result = glob ? 0 : -ENOMEM;

    if (is_for_account(search))
        tree_list_as_account(search->tree, folder, &names);
    else
        tree_list(search->tree, folder, DT_UNKNOWN, &names);
    if (result == 0)
        result = spend(search, names.count);
    for (size_t i = 0; i < names.count && result == 0; i++) {
        if (pattern_matches_name(glob, names.items[i])) {
            CLEANUP(freep) char *path = path_join(spelt, names.items[i]);

            result = path ? descend(search, path, rest + strlen(glob)) : -ENOMEM;
        }
    }
    if (!narrows(search) || (result != -E2BIG && search->paths->count - from <= WALK_MATCHES_MAX))
        return result;
    walk_close_folder(search->paths, from, spelt);
    return 0;
}

/* `rest` starts with "**", which stands for nothing here, or for a folder on the way and more. */
static int descend_to_account(struct search *search, struct node *folder, const char *spelt,
                              const char *rest)
{
    CLEANUP(freep) char *again = text_format("/%s", rest);
    int result = !again ? -ENOMEM : rest[2] ? descend(search, spelt, rest + 2) : 0;

    *search->confined = true;
    for (struct node *node = folder->next; node && result == 0; node = node->next) {
        CLEANUP(freep) char *path = NULL;

        if ((result = spend(search, 1)) < 0 || node->parent != folder || !node->leads_to_account)
            continue;
        path = path_join(spelt, node->name);
        result = path ? descend(search, path, again) : -ENOMEM;
    }
    return result;
}

/* `rest` is empty or starts with a slash. */
static int descend(struct search *search, const char *spelt, const char *rest)
{
    size_t length = path_literal_length(rest);
    CLEANUP(freep) char *literal = path_from_pattern(rest, length);
    CLEANUP(freep) char *path = literal ? text_format("%s%s", spelt, literal) : NULL;
    struct route route = {.host_side = search->host_side};
    struct node *node;

    if (!path || (*spelt && spend(search, 1) < 0))
        return path ? -E2BIG : -ENOMEM;
    if (!*spelt && !rest[length])
        return list_add(search->paths, path);
    route.keep_last = !rest[length];
    node = tree_resolve(search->tree, search->tree->root, path, &route);
    if (!rest[length])
        return node_exists(node) ? list_add(search->paths, path) : 0;
    if (!node_is_folder(node) || tree_root_of(search->tree, node) < 0)
        return 0;
    rest += length + 1;
    if (!starts_with(rest, "**/") && !streq(rest, "**"))
        return match_entries(search, node, path, rest);
    if (is_for_account(search) && narrows(search) &&
        !search->pass->is_the_accounts(node, search->pass->data))
        return descend_to_account(search, node, path, rest);
    return join_walk(search, node, path, rest);
}

/* Nothing is mounted on the root itself, so a rule for it needs a node for each of its entries. */
static int expand_root(struct search *search)
{
    CLEANUP(list_clear) struct list names = {0};

    tree_list(search->tree, search->tree->root, DT_UNKNOWN, &names);
    for (size_t i = 0; i < names.count; i++)
        tree_child(search->tree, search->tree->root, names.items[i]);
    return list_add(search->paths, "/");
}

bool expand_means_host(const struct tree *tree, const struct rule *rule)
{
    if (tree->unprivileged && (rule->kind == RULE_WORKSPACE || rule_opens_reads(rule)))
        return true;
    return rule->kind == RULE_SOCKET || rule->kind == RULE_DEVICE ||
           !path_is_temporary(rule->pattern);
}

static int expand_rule(struct search *search, const struct rule *rule)
{
    int result;

    if (streq(rule->pattern, "/"))
        return expand_root(search);
    search->host_side = expand_means_host(search->tree, rule);
    result = descend(search, "", rule->pattern);
    if (result == 0 && rule_narrows(rule) && path_own_folder(rule->pattern)) {
        search->host_side = !search->host_side;
        result = descend(search, "", rule->pattern);
    }
    return result;
}

static int run_walk(struct held_walk *held, struct walks *walks)
{
    size_t index = 0;
    int result;

    held->walk = walk_get(walks, &held->terms, &held->patterns);
    result = walk_update(held->walk, &held->version);
    for (struct share *share = held->shares; share && result == 0; share = share->next) {
        CLEANUP(list_clear) struct list found = {0};

        walk_matches(held->walk, index++, &found);
        for (size_t i = 0; i < found.count; i++)
            if (share->narrows || !streq(strrchr(found.items[i], '/'), WALK_CROWDED))
                list_take(share->paths, text_format("%s%s", share->spelt_base, found.items[i]));
    }
    return result;
}

static void run_new_walks(struct expansion *expansion, struct tree *tree, struct walks *walks)
{
    for (struct held_walk *held = expansion->walks; held && !tree->error; held = held->next)
        if (!held->walk)
            tree_fail(tree, run_walk(held, walks), held->base->path);
}

void expand_begin(struct expansion *expansion, const struct plan *plan, struct tree *tree)
{
    *expansion = (struct expansion){calloc(plan->n_rules, sizeof(struct list)),
                                    calloc(plan->n_rules, sizeof(bool))};
    if (expansion->paths && expansion->confined)
        expansion->n_rules = plan->n_rules;
    else
        tree_fail(tree, -ENOMEM, "/");
}

void expand_rules(struct expansion *expansion, const struct plan *plan, struct tree *tree,
                  struct walks *walks, const struct expand_pass *pass)
{
    for (size_t i = 0; i < expansion->n_rules && !tree->error; i++) {
        const struct rule *rule = &plan->rules[i];
        struct search search = {expansion,    tree,         &expansion->paths[i],
                                .pass = pass, .rule = rule, .confined = &expansion->confined[i]};

        if (pass->chooses(rule, pass->data))
            tree_fail(tree, expand_rule(&search, rule), rule->pattern);
    }
    run_new_walks(expansion, tree, walks);
}

void expand_below(struct expansion *expansion, struct tree *tree, struct walks *walks,
                  struct node *folder, const char *pattern, unsigned depth, struct list *paths)
{
    tree_fail(tree,
              join_walk(&(struct search){expansion, tree, paths}, folder, folder->path, pattern),
              folder->path);
    expansion->walks->terms.depth = depth;
    run_new_walks(expansion, tree, walks);
}

bool expand_is_current(const struct expansion *expansion)
{
    uint64_t version;

    for (struct held_walk *held = expansion->walks; held; held = held->next)
        if (walk_update(held->walk, &version) < 0 || version != held->version)
            return false;
    return true;
}

bool expand_is_heard(const struct expansion *expansion)
{
    for (const struct held_walk *held = expansion->walks; held; held = held->next)
        if (!walk_is_heard(held->walk))
            return false;
    return true;
}

static void free_held(struct held_walk *held)
{
    while (held->shares) {
        struct share *share = held->shares;

        held->shares = share->next;
        free(share->spelt_base);
        free(share);
    }
    if (held->walk)
        walk_release(held->walk);
    list_clear(&held->patterns);
    free(held);
}

void expand_clear(struct expansion *expansion)
{
    while (expansion->walks) {
        struct held_walk *held = expansion->walks;

        expansion->walks = held->next;
        free_held(held);
    }
    for (size_t i = 0; i < expansion->n_rules; i++)
        list_clear(&expansion->paths[i]);
    free(expansion->paths);
    free(expansion->confined);
    *expansion = (struct expansion){0};
}

char *expand_first_workspace(const struct settings *settings)
{
    struct settings_list workspaces = settings_list(settings, KEY_WORKSPACES);
    char *first = NULL;

    for (size_t i = 0; i < workspaces.count && !first; i++) {
        const char *pattern = workspaces.entries[i].value;
        glob_t found = {0};

        /* The view makes those in the sandbox's own /tmp. */
        if (path_is_literal(pattern) && path_is_temporary(pattern))
            return path_from_pattern(pattern, strlen(pattern));
        if (glob(pattern, GLOB_ONLYDIR | GLOB_MARK, NULL, &found) != 0)
            continue;
        for (size_t j = 0; j < found.gl_pathc && !first; j++) {
            size_t length = strlen(found.gl_pathv[j]);

            if (found.gl_pathv[j][length - 1] == '/')
                first = strndup(found.gl_pathv[j], length > 1 ? length - 1 : 1);
        }
        globfree(&found);
    }
    return first;
}
