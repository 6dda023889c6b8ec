#include "agent/session/files/plan.h"

#include "agent/lib/path.h"
#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "agent/session/files/below.h"
#include "managed/pattern.h"

#include <inttypes.h>
#include <sys/param.h>

/* A project, or envScrub in one command's environment, may switch these off. */
#define NARROWABLE (PLAN_DISABLED | PLAN_ALL_SOCKETS | PLAN_NESTED | PLAN_NEW_SOCKETS)
/* Each of these takes protection away. */
#define LENIENT (PLAN_GIT_CONFIG | ~(PLAN_EXCEPT_FIRST - 1U))

static const struct {
    enum key key;
    enum rule_kind kind;
    bool file_layer; /* dropped by filesystem.disabled */
} lists[] = {
    {KEY_WORKSPACES, RULE_WORKSPACE, true},
    {KEY_ALLOW_WRITE, RULE_WRITE, true},
    {KEY_ALLOW_READ, RULE_READ, true},
    {KEY_DENY_WRITE, RULE_DENY_WRITE, true},
    {KEY_DENY_READ, RULE_HIDE, true},
    {KEY_CREDENTIAL_FILES, RULE_CREDENTIAL, false},
    {KEY_ALLOW_UNIX_SOCKETS, RULE_SOCKET, false},
    {KEY_DEVICES, RULE_DEVICE, false},
};

static const struct {
    enum key key;
    bool value;
    enum plan_flag flag;
} switches[] = {
    {KEY_PRIVATE_HOME, true, PLAN_PRIVATE_HOME},
    {KEY_RESERVE_MISSING, true, PLAN_RESERVE},
    {KEY_ALLOW_GIT_CONFIG, true, PLAN_GIT_CONFIG},
    {KEY_FILESYSTEM_DISABLED, true, PLAN_DISABLED},
    {KEY_ALLOW_ALL_UNIX_SOCKETS, true, PLAN_ALL_SOCKETS},
    {KEY_ALLOW_NESTED_USER_NAMESPACES, true, PLAN_NESTED},
    {KEY_BLOCK_UNIX_SOCKETS, false, PLAN_NEW_SOCKETS},
    {KEY_ALLOW_DEBUGGING, true, PLAN_DEBUGGING},
};

static int add_rule(struct plan *plan, struct rule rule)
{
    char *line;

    if ((plan->n_rules & (plan->n_rules - 1)) == 0) {
        struct rule *rules = reallocarray(plan->rules, plan->n_rules * 2 + 1, sizeof(*rules));

        if (!rules)
            return -ENOMEM;
        plan->rules = rules;
    }
    line = text_format("%c%c%s", rule.kind, rule.managed ? '!' : ' ', rule.pattern);
    if (list_take(&plan->lines, line) < 0)
        return -ENOMEM;
    rule.pattern = line + 2;
    plan->rules[plan->n_rules++] = rule;
    plan->has_masks |= rule.kind == RULE_MASK;
    return 0;
}

static int add_path(struct plan *plan, enum rule_kind kind, const char *path)
{
    CLEANUP(freep) char *pattern = pattern_quote(path);

    return pattern ? add_rule(plan, (struct rule){kind, true, pattern}) : -ENOMEM;
}

static enum rule_kind kind_of(size_t list, const struct settings_entry *entry)
{
    if (lists[list].key == KEY_CREDENTIAL_FILES && settings_entry_is_masked(entry))
        return RULE_MASK;
    if (lists[list].key == KEY_DENY_READ && entry->origin == KEY_PERMISSIONS_DENY)
        return RULE_FORBID;
    return lists[list].kind;
}

/* The entry that sets blockReadsOutsideWorkingDirectories, or NULL. */
static const struct settings_entry *find_fence(const struct settings *settings)
{
    return settings_bool(settings, KEY_BLOCK_READS)
               ? settings_list(settings, KEY_BLOCK_READS).entries
               : NULL;
}

static bool is_a_projects(const struct settings_entry *entry)
{
    return entry->scope == SCOPE_PROJECT || entry->scope == SCOPE_LOCAL;
}

/* A project can switch the file rules on again, and then what they open counts. */
static int add_lists(struct plan *plan, const struct settings *settings, bool is_ceiling)
{
    const struct settings_entry *fence = find_fence(settings);

    if (fence && !(plan->flags & PLAN_DISABLED) &&
        add_rule(plan, (struct rule){RULE_FENCE, fence->scope == SCOPE_MANAGED, "/home", fence}) <
            0)
        return -ENOMEM;
    for (size_t i = 0; i < COUNT(lists); i++) {
        struct settings_list list = settings_list(settings, lists[i].key);
        bool is_off = lists[i].file_layer && (plan->flags & PLAN_DISABLED);

        if (is_off && (!is_ceiling || rule_narrows(&(struct rule){lists[i].kind})))
            continue;
        for (size_t j = 0; j < list.count; j++) {
            const struct settings_entry *entry = &list.entries[j];
            bool managed = entry->scope == SCOPE_MANAGED || entry->scope == SCOPE_DEFAULT;
            enum rule_kind kind = is_off ? RULE_WRITE : kind_of(i, entry);

            if (fence && kind == RULE_READ && entry->origin == KEY_PERMISSIONS_ALLOW)
                kind = RULE_PERMIT;
            if (add_rule(plan, (struct rule){kind, managed, entry->value, entry}) < 0)
                return -ENOMEM;
        }
    }
    return 0;
}

/* A project that is a workspace adds nothing, and so shares the boundary's view. */
static int add_project(struct plan *plan, const char *root)
{
    for (size_t i = 0; i < plan->n_rules; i++)
        if (plan->rules[i].kind == RULE_WORKSPACE && pattern_matches(plan->rules[i].pattern, root))
            return 0;
    return add_path(plan, RULE_PROJECT, root);
}

static int add_rules(struct plan *plan, const char *home, const struct settings *settings,
                     bool is_ceiling)
{
    const char *project = settings_project_root(settings);

    if (add_path(plan, RULE_HOME, home) < 0 || add_path(plan, RULE_SEAL, PADDOCK_POLICY_DIR) < 0 ||
        add_path(plan, RULE_SEAL, PADDOCK_DATA_DIR) < 0 ||
        add_lists(plan, settings, is_ceiling) < 0)
        return -ENOMEM;
    if (plan->flags & PLAN_DISABLED)
        return add_path(plan, RULE_WRITE, "/");
    return project ? add_project(plan, project) : 0;
}

/*
 * Sums the entries as written: their values depend on the project when they are relative. The sum
 * is stored with each view, so its form must not change.
 */
static int sum_boundary(struct plan *plan, const struct settings *settings)
{
    CLEANUP(list_clear) struct list written = {0};
    const struct settings_entry *fence = find_fence(settings);

    if (fence && !is_a_projects(fence))
        list_take(&written, text_format("%c%s", RULE_FENCE, scope_name(fence->scope)));
    for (size_t i = 0; i < COUNT(lists); i++) {
        struct settings_list list = settings_list(settings, lists[i].key);

        for (const struct settings_entry *e = list.entries; e != list.entries + list.count; e++)
            if (!is_a_projects(e) &&
                list_take(&written, text_format("%c%s",
                                                kind_of(i, e) == RULE_FORBID ||
                                                        kind_of(i, e) == RULE_CREDENTIAL
                                                    ? RULE_HIDE
                                                    : kind_of(i, e),
                                                e->written)) < 0)
                return -ENOMEM;
    }
    list_sort(&written);
    plan->boundary = 0xcbf29ce484222325; /* FNV-1a */
    for (size_t i = 0; i < written.count; i++)
        for (size_t j = 0, length = strlen(written.items[i]); j <= length; j++)
            plan->boundary = (plan->boundary ^ (unsigned char)written.items[i][j]) * 0x100000001b3;
    return 0;
}

static int add_heading(struct plan *plan)
{
    return list_take(&plan->lines, text_format("%x %x %" PRIx64, plan->flags, plan->search_depth,
                                               plan->boundary));
}

static unsigned except_flag(const char *name)
{
    const char *const *choices = key_table[KEY_PROTECTED_EXCEPT].form.choices;

    for (size_t i = 0; choices[i]; i++)
        if (streq(choices[i], name))
            return PLAN_EXCEPT_FIRST << i;
    return 0;
}

bool plan_excepts(const struct plan *plan, const char *name)
{
    return plan->flags & except_flag(name);
}

static unsigned protection_flags(const struct settings *settings)
{
    struct settings_list except = settings_list(settings, KEY_PROTECTED_EXCEPT);
    const char *own = settings_string(settings, KEY_OWN_REPOSITORIES);
    unsigned flags = settings_project_unlocked(settings) ? PLAN_RESERVE_IN_EMPTY : 0;

    if (streq(own, "protected"))
        flags |= PLAN_OWN_PROTECTED;
    for (size_t i = 0; i < except.count; i++)
        flags |= except_flag(except.entries[i].value);
    return flags;
}

static int make(const struct settings_account *account, const struct settings *settings,
                bool is_ceiling, struct plan **plan)
{
    CLEANUP(plan_unrefp) struct plan *made = plan_ref(calloc(1, sizeof(*made)));
    int64_t depth = settings_integer(settings, KEY_SEARCH_DEPTH);

    if (!made)
        return -ENOMEM;
    for (size_t i = 0; i < COUNT(switches); i++)
        if (settings_bool(settings, switches[i].key) == switches[i].value ||
            (is_ceiling && settings_is_unlocked(settings, switches[i].key)))
            made->flags |= switches[i].flag;
    made->flags |= protection_flags(settings);
    if (settings_list(settings, KEY_SSH_KEYS).count > 0)
        made->flags |= PLAN_SSH_KEYS;
    /* A task must not walk the tree to start. Its apply is held to the whole depth. */
    made->search_depth = depth <= 0 ? 0 : below_is_task() ? 1 : (unsigned)depth;
    if (sum_boundary(made, settings) < 0 || add_heading(made) < 0 ||
        add_rules(made, account->home, settings, is_ceiling) < 0)
        return -ENOMEM;
    *plan = take_ptr(&made);
    return 0;
}

int plan_new(const struct settings_account *account, const struct settings *settings,
             struct plan **plan)
{
    return make(account, settings, false, plan);
}

int plan_new_ceiling(const struct settings_account *account, const struct settings *settings,
                     struct plan **plan)
{
    return make(account, settings, true, plan);
}

const char *plan_project(const struct plan *plan)
{
    for (size_t i = plan->n_rules; i-- > 0;)
        if (plan->rules[i].kind == RULE_PROJECT)
            return plan->rules[i].pattern;
    return NULL;
}

int plan_parse(char *const *lines, size_t count, struct plan **plan)
{
    CLEANUP(plan_unrefp) struct plan *made = plan_ref(calloc(1, sizeof(*made)));
    char *rest;

    if (!made)
        return -ENOMEM;
    if (count == 0)
        return -EBADMSG;
    made->flags = strtoul(lines[0], &rest, 16) & ~PLAN_UNUSED;
    made->search_depth = strtoul(rest, &rest, 16);
    made->boundary = strtoull(rest, &rest, 16);
    if (*rest)
        return -EBADMSG;
    if (add_heading(made) < 0)
        return -ENOMEM;
    for (size_t i = 1; i < count; i++) {
        if (strlen(lines[i]) < 3 || lines[i][2] != '/')
            return -EBADMSG;
        if (add_rule(made, (struct rule){lines[i][0], lines[i][1] == '!', lines[i] + 2}) < 0)
            return -ENOMEM;
    }
    *plan = take_ptr(&made);
    return 0;
}

struct plan *plan_ref(struct plan *plan)
{
    if (plan)
        plan->references++;
    return plan;
}

void plan_unref(struct plan *plan)
{
    if (!plan || --plan->references > 0)
        return;
    list_clear(&plan->lines);
    free(plan->rules);
    free(plan);
}

void plan_unrefp(struct plan **plan)
{
    plan_unref(*plan);
}

bool plan_is_outdated(const struct plan *plan, const struct plan *boundary)
{
    unsigned changed = plan->flags ^ boundary->flags;

    return plan->boundary != boundary->boundary || plan->search_depth != boundary->search_depth ||
           (changed & ~NARROWABLE) || (changed & plan->flags);
}

bool plan_has_fence(const struct plan *plan)
{
    for (size_t i = 0; i < plan->n_rules; i++)
        if (plan->rules[i].kind == RULE_FENCE)
            return true;
    return false;
}

/* A fence would cover the workspaces in it, and a live view can be given no folder again. */
bool plan_cannot_narrow(const struct plan *plan, const struct plan *boundary)
{
    return (plan->flags & ~boundary->flags & (NARROWABLE | PLAN_PRIVATE_HOME | PLAN_DEBUGGING)) ||
           (plan_has_fence(boundary) && !plan_has_fence(plan));
}

static int sort_lines(const struct plan *plan, struct list *sorted)
{
    for (size_t i = 1; i < plan->lines.count; i++)
        if (list_add(sorted, plan->lines.items[i]) < 0)
            return -ENOMEM;
    list_sort(sorted);
    return 0;
}

/* A rule's pattern lies in its line, after the two letters. */
static bool has_rule(const struct list *sorted, const struct rule *rule)
{
    const char *line = rule->pattern - 2;

    return bsearch(&line, sorted->items, sorted->count, sizeof(line), compare_texts);
}

int plan_narrow(const struct plan *plan, const struct plan *boundary, const struct plan *own,
                struct plan **narrowed)
{
    CLEANUP(plan_unrefp) struct plan *made = plan_ref(calloc(1, sizeof(*made)));
    CLEANUP(list_clear) struct list before = {0}, now = {0};
    const unsigned protects = PLAN_RESERVE | PLAN_RESERVE_IN_EMPTY | PLAN_OWN_PROTECTED;
    bool changed;

    if (!made || sort_lines(plan, &before) < 0 || sort_lines(boundary, &now) < 0 ||
        sort_lines(own, &now) < 0)
        return -ENOMEM;
    made->flags = (plan->flags | (boundary->flags & protects)) & (boundary->flags | ~LENIENT);
    made->search_depth = MAX(plan->search_depth, boundary->search_depth);
    made->boundary = plan->boundary;
    changed = made->flags != plan->flags || made->search_depth != plan->search_depth;
    made->flags |= PLAN_NARROWED;
    if (add_heading(made) < 0)
        return -ENOMEM;
    for (const struct rule *rule = plan->rules; rule < plan->rules + plan->n_rules; rule++) {
        struct rule kept = {rule->kind, rule->managed, rule->pattern};

        if (!rule_narrows(rule) && rule->kind != RULE_HOME && rule->kind != RULE_PROJECT &&
            !has_rule(&now, rule)) {
            changed = true;
            /* A workspace that is gone may still be writable by another rule. */
            if (rule->kind != RULE_WORKSPACE || !path_is_literal(rule->pattern))
                continue;
            kept.kind = RULE_PROJECT;
        }
        if (add_rule(made, kept) < 0)
            return -ENOMEM;
    }
    for (const struct rule *rule = boundary->rules; rule < boundary->rules + boundary->n_rules;
         rule++)
        if (rule_narrows(rule) && rule->kind != RULE_FENCE && !has_rule(&before, rule)) {
            changed = true;
            if (add_rule(made, (struct rule){rule->kind, rule->managed, rule->pattern}) < 0)
                return -ENOMEM;
        }
    if (changed)
        *narrowed = take_ptr(&made);
    return 0;
}
