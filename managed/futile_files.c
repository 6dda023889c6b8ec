/* File rules and credentials that do nothing. */
#include "managed/futile_files.h"
#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "managed/pattern.h"
#include "managed/shipped.h"
#include "managed/value.h"

#define HOME "/~" /* stands for any account's */

/* A rule with the patterns that it stands for. */
struct resolved {
    const struct rule *rule;
    json_t *patterns;
};

struct files {
    struct futile *futile;
    struct resolved *items;
    size_t count;
};

static bool is_mask(const struct rule *rule)
{
    return key_table[rule->key].widens == WIDENS_IF_MASK && value_widens(rule->key, rule->value);
}

static bool opens(const struct rule *rule)
{
    return rule->key == KEY_WORKSPACES || rule->key == KEY_ALLOW_WRITE ||
           rule->key == KEY_ALLOW_READ;
}

static bool hides(const struct rule *rule)
{
    return rule->key == KEY_DENY_READ || (rule->key == KEY_CREDENTIAL_FILES && !is_mask(rule));
}

static bool covers(const struct resolved *item, const char *path)
{
    for (size_t i = 0; i < json_array_size(item->patterns); i++) {
        const char *pattern = json_string_value(json_array_get(item->patterns, i));

        if (streq(pattern, path) || pattern_matches(pattern, path) ||
            pattern_matches_above(pattern, path))
            return true;
    }
    return false;
}

static bool covers_all(const struct resolved *item, const struct resolved *other)
{
    for (size_t i = 0; i < json_array_size(other->patterns); i++)
        if (!covers(item, json_string_value(json_array_get(other->patterns, i))))
            return false;
    return json_array_size(other->patterns) > 0;
}

/* NULL, or why no such rule can be applied at the path. */
static const char *own_folder_problem(const struct rule *rule, const char *path)
{
    const char *own = path_own_folder(path);
    bool is_own = own && streq(path, own), is_temporary = is_own && path_is_temporary(path);

    if ((is_own && !is_temporary) || path_is_within(path, PADDOCK_RUN_DIR) ||
        path_is_within(path, "/run/sandbox") ||
        (opens(rule) && (is_temporary || path_is_within(path, "/proc"))))
        return "does nothing, since the sandbox has its own and needs it; remove the rule";
    if (opens(rule) &&
        (path_is_within(path, PADDOCK_POLICY_DIR) || path_is_within(path, PADDOCK_DATA_DIR)))
        return "does nothing, since Paddock's own files are always hidden; remove the rule";
    if (starts_with(path, "/proc/") && strchr("*?[0123456789", path[strlen("/proc/")]))
        return "does not hold, since each new process has new files in /proc; remove the rule, and "
               "keep secrets out of processes with sandbox.credentials";
    return NULL;
}

/* Whether a longer rule opens the masked file, or a mask has taken the deny's place. */
static bool is_lifted(const struct files *files, const struct resolved *deny,
                      const struct resolved *mask)
{
    if (shipped_is_replaced(deny->rule, mask->rule, HOME))
        return true;
    for (const struct resolved *item = files->items; item < files->items + files->count; item++)
        if (opens(item->rule) && covers_all(item, mask) && !covers_all(item, deny) &&
            covers_all(deny, item) &&
            (deny->rule->origin != KEY_PERMISSIONS_DENY || item->rule->key == KEY_WORKSPACES))
            return true;
    return false;
}

/* A deny in "permissions" does not hide a workspace that lies below it. */
static bool is_in_workspace_below(const struct files *files, const struct resolved *deny,
                                  const struct resolved *allow)
{
    for (const struct resolved *item = files->items; item < files->items + files->count; item++)
        if (item->rule->key == KEY_WORKSPACES && covers_all(item, allow) && !covers_all(item, deny))
            return true;
    return false;
}

static bool beats(const struct files *files, const struct resolved *deny,
                  const struct resolved *item)
{
    const struct rule *rule = item->rule;

    if (deny->rule->key == KEY_DENY_WRITE)
        return rule->key == KEY_ALLOW_WRITE && covers_all(deny, item);
    if (!hides(deny->rule) || !covers_all(deny, item))
        return false;
    if (is_mask(rule))
        return !is_lifted(files, deny, item);
    return rule->key != KEY_WORKSPACES && deny->rule->origin == KEY_PERMISSIONS_DENY &&
           !is_in_workspace_below(files, deny, item);
}

static void warn_of_deny(struct futile *futile, const struct rule *rule, const struct rule *deny)
{
    CLEANUP(freep) char *label = rule_label(deny);

    futile_warn(futile, rule,
                text_format("does nothing, since %s (%s:%u) wins; narrow that deny, or remove one "
                            "of them",
                            label, json_string_value(deny->source), deny->line));
}

static void judge(const struct files *files, const struct resolved *item)
{
    const struct rule *rule = item->rule;

    for (size_t i = 0; i < json_array_size(item->patterns); i++) {
        const char *pattern = json_string_value(json_array_get(item->patterns, i));
        const char *problem = own_folder_problem(rule, pattern);

        if (!problem && rule->key == KEY_DENY_WRITE && !path_is_literal(pattern))
            problem = "covers only files that exist, so a command can create a new match, which is "
                      "only recorded; name the folder, or each path in full, to prevent that";
        if (problem)
            futile_warn(files->futile, rule, copy_text(problem));
    }
    for (size_t i = 0; i < files->count && (opens(rule) || is_mask(rule)); i++) {
        const struct resolved *deny = &files->items[i];

        if (futile_always_meets(files->futile, deny->rule) && beats(files, deny, item)) {
            warn_of_deny(files->futile, rule, deny->rule);
            return;
        }
    }
}

static void judge_variable(struct futile *futile, const struct rule *mask)
{
    for (size_t i = 0; i < futile->rules->count; i++) {
        const struct rule *rule = &futile->rules->items[i];

        if (rule->key == mask->key && futile_always_meets(futile, rule) && !is_mask(rule) &&
            streq(value_credential(rule->value), value_credential(mask->value)))
            warn_of_deny(futile, mask, rule);
    }
}

static void resolve(struct files *files, const struct rule *rule, const json_t *roots)
{
    const char *text = json_is_object(rule->value) ? value_credential(rule->value)
                                                   : json_string_value(rule->value);
    size_t count = pattern_is_relative(text) ? json_array_size(roots) : 1;
    json_t *patterns = json_array();

    for (size_t i = 0; i < count; i++) {
        const char *root = json_string_value(json_array_get(roots, i));

        pattern_resolve(text, HOME, root ? root : "/", patterns);
    }
    files->items[files->count++] = (struct resolved){rule, patterns};
}

void futile_judge_files(struct futile *futile)
{
    const struct rules *rules = futile->rules;
    CLEANUP(freep) struct resolved *items = allocate(rules->count + 1, sizeof(*items));
    json_auto_t *fallback = json_loads(key_table[KEY_WORKSPACES].fallback, 0, NULL);
    const struct rule workspace = {KEY_WORKSPACES, KEY_WORKSPACES, json_array_get(fallback, 0)};
    json_auto_t *roots = json_array();
    struct files files = {futile, items};

    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].key == KEY_WORKSPACES && futile_always_meets(futile, &rules->items[i]))
            resolve(&files, &rules->items[i], roots);
    if (files.count == 0)
        resolve(&files, &workspace, roots);
    for (size_t i = 0; i < files.count; i++)
        json_array_extend(roots, items[i].patterns);
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->items[i];

        if (rule->key == KEY_WORKSPACES || !futile_always_meets(futile, rule))
            continue;
        if (opens(rule) || rule->key == KEY_DENY_READ || rule->key == KEY_DENY_WRITE ||
            rule->key == KEY_CREDENTIAL_FILES)
            resolve(&files, rule, roots);
        else if (is_mask(rule) && rule->profile == futile->profile)
            judge_variable(futile, rule);
    }
    for (size_t i = 0; i < files.count; i++)
        if (items[i].rule != &workspace && items[i].rule->profile == futile->profile)
            judge(&files, &items[i]);
    for (size_t i = 0; i < files.count; i++)
        json_decref(items[i].patterns);
}
