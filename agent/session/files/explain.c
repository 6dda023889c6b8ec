#include "agent/session/files/explain.h"

#include "agent/lib/identity.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/session/files/effective.h"
#include "agent/session/files/layout.h"
#include "agent/session/files/marks.h"
#include "managed/pattern.h"

/* The layout that a command would get now. It leaves the disk alone. */
struct survey {
    struct identity before;
    int root;
    struct walks *walks;
    struct layout *layout;
    char *error;
};

struct verdict {
    bool allowed;
    const char *reason;
    const struct rule *rule;
};

static const char *assume_stand_in(void *userdata, const char *pattern, const char *path,
                                   const char *content)
{
    return content ? path : NULL;
}

static struct survey survey_begin(const struct settings_account *account,
                                  const struct settings *settings, const char *root)
{
    struct survey survey = {identity_assume(account), open(root, O_PATH | O_CLOEXEC)};
    CLEANUP(plan_unrefp) struct plan *plan = NULL;

    survey.walks = walks_new(false);
    if (survey.root >= 0 && plan_new(account, settings, &plan) == 0) {
        struct views_options options = {*account, .mask = assume_stand_in};
        struct layout_source source = {&options,     survey.root,       -1,
                                       survey.walks, &(struct list){0}, .dry = true};

        layout_new(plan, &source, &survey.layout, &survey.error);
    }
    return survey;
}

static void survey_end(struct survey *survey)
{
    layout_free(survey->layout);
    walks_freep(&survey->walks);
    closep(&survey->root);
    free(survey->error);
    identity_restore(&survey->before);
}

static bool pattern_covers(const char *pattern, const struct node *node)
{
    for (; node && !node_exists(node); node = node->parent)
        if (pattern_matches(pattern, node->path) && !pattern_passes_over(pattern, node->path))
            return true;
    return false;
}

/* The pattern that will hide a missing path once it exists. */
static const struct rule *future_hiding(const struct layout *layout, const struct node *node)
{
    const struct plan *plan = layout->plan;

    for (size_t i = 0; i < plan->n_rules; i++)
        if (rule_hides(&plan->rules[i]) && !path_is_literal(plan->rules[i].pattern) &&
            pattern_covers(plan->rules[i].pattern, node) &&
            (plan->rules[i].managed || marks_is_the_accounts(layout, node)))
            return &plan->rules[i];
    return NULL;
}

/* No rule can be mounted on what is missing, so its nearest existing folder decides. */
static const struct node *nearest(const struct node *node)
{
    while (node->parent && !node_exists(node))
        node = node->parent;
    return node;
}

static bool modes_allow(const struct node *node, int mode)
{
    const struct node *existing = nearest(node);

    if (existing->own || (existing != node && mode == R_OK))
        return !node->unreachable;
    return faccessat(existing->tree->host_root, existing->parent ? existing->path + 1 : ".", mode,
                     AT_EACCESS) == 0 ||
           errno == ENOENT;
}

static struct verdict judge_read(const struct layout *layout, const struct node *node)
{
    const struct rule *const *rules = node->effective.rules;
    const struct rule *hide = rules[MARK_HIDE] ? rules[MARK_HIDE] : future_hiding(layout, node);

    if (hide && hide == node->marks[MARK_MASK] && !node_exists(node))
        return (struct verdict){false, "it does not exist, and a mask needs a file to cover", hide};
    if (hide && hide->kind == RULE_FENCE)
        return (struct verdict){false, "it is hidden outside the writable roots and allowRead",
                                hide};
    if (hide)
        return (struct verdict){
            false, hide->kind == RULE_SEAL ? "it is Paddock's own" : "it is hidden", hide};
    if (node->database)
        return (struct verdict){false, "it is kept for the services that record logins"};
    if (node->marks[MARK_MASK])
        return (struct verdict){true, "the sandbox sees a placeholder for the secret in it",
                                node->marks[MARK_MASK]};
    if (!modes_allow(node, R_OK))
        return (struct verdict){false, "the file permissions do not let the account read it"};
    if (node->own)
        return (struct verdict){true, "it is in the sandbox's own folder, not the host's"};
    if (rules[MARK_READ] || rules[MARK_WRITE])
        return (struct verdict){true, "a rule opens it",
                                rules[MARK_READ] ? rules[MARK_READ] : rules[MARK_WRITE]};
    return (struct verdict){true, "no rule hides it"};
}

/* What the base makes writable besides its temporary folders. */
static bool is_bases_outlet(const struct layout *layout, const struct node *node)
{
    static const char *const devices[] = {"/dev/full", "/dev/null",    "/dev/ptmx", "/dev/random",
                                          "/dev/tty",  "/dev/urandom", "/dev/zero"};
    const struct rule *pass = node->effective.rules[MARK_PASS];
    char runtime[32];

    snprintf(runtime, sizeof(runtime), SANDBOX_RUNTIME_DIR_FORMAT, layout->tree.uid);
    for (size_t i = 0; i < COUNT(devices); i++)
        if (streq(node->path, devices[i]))
            return true;
    return (node->own && (path_is_within(node->path, runtime) ||
                          path_is_within(node->path, SANDBOX_LOCK_DIR))) ||
           (pass && pass->kind == RULE_DEVICE && !node_is_folder(node) && modes_allow(node, W_OK));
}

static struct verdict judge_write(const struct layout *layout, const struct node *node)
{
    const struct effective *effective = &nearest(node)->effective;
    const struct rule *const *rules = effective->rules;

    /* What a fence hides would be read-only without it, and allowWrite is the remedy for both. */
    if (rules[MARK_HIDE] && (rules[MARK_WRITE] || !effective_is_fenced(nearest(node))))
        return (struct verdict){false, "it is hidden", rules[MARK_HIDE]};
    if (rules[MARK_DENY_WRITE])
        return (struct verdict){false, "writing is denied", rules[MARK_DENY_WRITE]};
    if (is_bases_outlet(layout, node))
        return (struct verdict){true, "the sandbox provides it", rules[MARK_PASS]};
    if (node->substitute)
        return (struct verdict){false, "the sandbox has a read-only stand-in for it",
                                node->marks[MARK_MASK]};
    if (effective->access < ACCESS_PRIVATE && rules[MARK_PROTECT])
        return (struct verdict){false, "it is a protected path", rules[MARK_PROTECT]};
    if (effective->access < ACCESS_PRIVATE)
        return (struct verdict){false, "it is outside the workspaces and allowWrite"};
    if (!modes_allow(node, W_OK))
        return (struct verdict){false, "the file permissions do not let the account write it"};
    if (node->effective.access < ACCESS_PRIVATE)
        return (struct verdict){true, "it can be created, and is restricted once it exists",
                                rules[MARK_WRITE]};
    if (effective->access == ACCESS_PRIVATE)
        return (struct verdict){true, "privateHome sends the write to the private copy"};
    if (node->own)
        return (struct verdict){true, "it is in the sandbox's own folder, not the host's"};
    return (struct verdict){true, "it is in a writable root", rules[MARK_WRITE]};
}

/* Takes `text` over. */
static json_t *safe_string(char *text)
{
    CLEANUP(freep) char *escaped = text ? text_escape(text) : NULL;

    free(text);
    return escaped ? json_string(escaped) : NULL;
}

static json_t *describe(const struct settings_entry *entry, const char *name, json_t *reason)
{
    return json_pack("{s:o, s:s, s:o, s:o, s:i}", "reason", reason, "key", key_name(entry->origin),
                     name, safe_string(strdup(entry->written)), "source",
                     safe_string(strdup(entry->source)), "line", (int)entry->line);
}

static json_t *verdict_to_json(struct verdict verdict)
{
    const struct rule *rule = verdict.rule;
    json_t *reason = safe_string(rule && rule->kind == RULE_IMPLIED
                                     ? text_format("%s: %s", verdict.reason, rule->pattern)
                                     : strdup(verdict.reason));
    json_t *object = rule && rule->entry ? describe(rule->entry, "rule", reason)
                                         : json_pack("{s:o}", "reason", reason);

    json_object_set_new(object, "allowed", json_boolean(verdict.allowed));
    return object;
}

char *explain_normalize(const char *path)
{
    CLEANUP(freep) char *copy = copy_text(path);
    char *normal = allocate(strlen(path) + 2, 1), *end = normal, *rest = NULL;

    for (char *name = strtok_r(copy, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        if (streq(name, "..") && end > normal)
            *(end = strrchr(normal, '/')) = '\0';
        else if (!streq(name, ".") && !streq(name, ".."))
            end += sprintf(end, "/%s", name);
    }
    *normal = '/';
    return normal;
}

json_t *explain_path(const struct settings_account *account, struct settings *settings,
                     const char *root, enum explain_access access, const char *path)
{
    CLEANUP(survey_end) struct survey survey = survey_begin(account, settings, root);
    const struct node *node;

    if (!survey.layout)
        return survey.error ? verdict_to_json((struct verdict){false, survey.error}) : NULL;
    node = layout_look_up(survey.layout, path);
    if (!*node->path)
        return verdict_to_json((struct verdict){false, "the path cannot be followed"});
    if (access == EXPLAIN_READ)
        return verdict_to_json(judge_read(survey.layout, node));
    return verdict_to_json(judge_write(survey.layout, node));
}

/* Why a rule that opens a path does not get its way there, or NULL. */
static const char *find_defeat(const struct layout *layout, const struct rule *rule)
{
    enum mark mark = rule_opens_reads(rule) ? MARK_READ : MARK_WRITE;
    const char *reason = NULL;

    for (const struct node *node = layout->tree.root; node; node = node->next) {
        if (node->marks[mark] != rule)
            continue;
        if (effective_is_fenced(node))
            reason =
                rule->kind == RULE_PERMIT
                    ? "blockReadsOutsideWorkingDirectories hides it, which only allowRead lifts"
                    : "the managed policy's blockReadsOutsideWorkingDirectories hides it";
        else if (node->effective.rules[MARK_HIDE])
            reason = "a deny hides it";
        else if (mark == MARK_WRITE && node->effective.rules[MARK_DENY_WRITE])
            reason = "a deny keeps it read-only";
        else
            return NULL;
    }
    return reason;
}

static void list_skipped(const struct layout *layout, json_t *skipped, json_t *ignored)
{
    for (size_t i = 0; i < layout->plan->n_rules; i++) {
        const struct rule *rule = &layout->plan->rules[i];
        const char *reason = layout->skipped[i];
        json_t *item;

        if (!reason && !rule_narrows(rule))
            reason = layout->expansion.paths[i].count == 0 ? "nothing matches it"
                                                           : find_defeat(layout, rule);
        if (!reason || !rule->entry)
            continue;
        item = describe(rule->entry, "value", json_string(reason));
        if (reason == marks_not_the_accounts)
            json_object_set_new(item, "scope", json_string(scope_name(rule->entry->scope)));
        json_array_append_new(reason == marks_not_the_accounts ? ignored : skipped, item);
    }
}

/* filesystem.disabled leaves these out of the plan. */
static void list_dropped(const struct settings *settings, json_t *skipped)
{
    static const enum key keys[] = {KEY_DENY_READ, KEY_DENY_WRITE, KEY_BLOCK_READS};

    for (size_t i = 0; i < COUNT(keys); i++) {
        struct settings_list list = settings_list(settings, keys[i]);

        for (size_t j = 0; j < list.count; j++) {
            const struct settings_entry *entry = &list.entries[j];

            if (!json_is_false(entry->json) && (j == 0 || entry->json != entry[-1].json))
                json_array_append_new(
                    skipped,
                    describe(entry, "value", json_string("filesystem.disabled drops this deny")));
        }
    }
}

static bool matches_something(struct layout *layout, size_t rule)
{
    const struct list *paths = &layout->expansion.paths[rule];
    struct tree *tree = &layout->tree;

    for (size_t i = 0; i < paths->count; i++)
        for (int host_side = 0; host_side <= 1; host_side++) {
            const struct node *node = tree_resolve(tree, tree->root, paths->items[i],
                                                   &(struct route){host_side, .keep_last = true});

            if (node->unreachable || (node_exists(node) && !node->imagined && !node->reserved))
                return true;
        }
    return layout->skipped[rule];
}

/* One entry gives a rule for each root and each choice, and those stand together. */
static void list_unmatched(struct layout *layout, json_t *unmatched)
{
    const struct plan *plan = layout->plan;
    bool matched = false;

    for (size_t i = 0; i < plan->n_rules; i++) {
        const struct rule *rule = &plan->rules[i];
        const struct settings_entry *next = i + 1 < plan->n_rules ? rule[1].entry : NULL;

        if (rule->kind != RULE_HIDE && rule->kind != RULE_FORBID && rule->kind != RULE_DENY_WRITE)
            continue;
        matched = matched || matches_something(layout, i);
        if (next && next->json == rule->entry->json && next->written == rule->entry->written &&
            rule[1].kind == rule->kind)
            continue;
        if (!matched)
            json_array_append_new(
                unmatched, describe(rule->entry, "value", json_string("nothing matches it yet")));
        matched = false;
    }
}

void explain_skipped(const struct settings_account *account, struct settings *settings,
                     json_t *skipped, json_t *ignored, json_t *findings, json_t *unmatched)
{
    CLEANUP(survey_end) struct survey survey = survey_begin(account, settings, "/");

    if (!survey.layout)
        return;
    list_skipped(survey.layout, skipped, ignored);
    if (survey.layout->plan->flags & PLAN_DISABLED)
        list_dropped(settings, skipped);
    if (unmatched)
        list_unmatched(survey.layout, unmatched);
    for (const struct node *node = survey.layout->tree.root; node; node = node->next)
        if (node->finding)
            json_array_append_new(findings, json_pack("{s:o, s:s, s:s*}", "path",
                                                      safe_string(strdup(node->path)), "reason",
                                                      node->finding, "fix", node->remedy));
}

bool explain_may_ignore(const struct settings_account *account, const struct settings *settings)
{
    static const enum key keys[] = {KEY_DENY_READ, KEY_CREDENTIAL_FILES};

    for (size_t i = 0; i < COUNT(keys); i++) {
        struct settings_list list = settings_list(settings, keys[i]);

        for (size_t j = 0; j < list.count; j++)
            if (list.entries[j].scope != SCOPE_MANAGED &&
                !path_is_within(list.entries[j].value, account->home))
                return true;
    }
    return false;
}
