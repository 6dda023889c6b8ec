#include "managed/merge.h"

#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "managed/pattern.h"
#include "managed/shipped.h"
#include "managed/value.h"

#define IGNORED_MAX 200 /* for one file; each becomes an audit record */

struct state {
    const struct merge_input *input;
    struct merge *merge;
    struct rules defaults;
    const struct rule *winner[KEY_COUNT]; /* of the keys that are not lists */
    enum scope winner_scope[KEY_COUNT];
    bool managed_sets[KEY_COUNT];
    bool user_unlocked[KEY_COUNT], project_unlocked[KEY_COUNT];
    bool narrowed[KEY_COUNT]; /* a lower scope has the narrow value of a switch */
    bool has_file_rules;
    bool frees_settings;    /* no .claude is protected */
    bool wanted[KEY_COUNT]; /* the policy, or a scope that is not a project's, has the wide value */
    json_t *denied;         /* the names and paths of denied credentials */
    size_t n_ignored[SCOPE_DEFAULT];
    bool failed; /* memory ran out */
};

static bool has_name(const json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (streq(json_string_value(json_array_get(names, i)), name))
            return true;
    return false;
}

bool merge_applies(const struct rule *rule, const struct settings_account *account)
{
    /* It is a test of the policy, and no account's setting. */
    if (rule->key == KEY_EXPECT)
        return false;
    if (!rule->profile || has_name(json_object_get(rule->profile, "accounts"), account->name))
        return true;
    for (const char *const *group = account->groups; group && *group; group++)
        if (has_name(json_object_get(rule->profile, "groups"), *group))
            return true;
    return false;
}

/* `paddock run` keeps no record, so it would learn nothing and only open the network. */
static bool counts(const struct state *state, const struct rule *rule)
{
    return merge_applies(rule, state->input->account) &&
           !(state->input->own_workspace && rule->key == KEY_LEARN);
}

/* Whether the rule is a deny of the shipped policy's, and the account has a mask in its place. */
static bool is_replaced(const struct state *state, const struct rule *rule)
{
    const struct rules *rules = state->input->layers[SCOPE_MANAGED].rules;
    CLEANUP(freep) char *home = rule->gives_way ? pattern_quote(state->input->account->home) : NULL;

    for (size_t i = 0; home && i < rules->count; i++)
        if (shipped_is_replaced(rule, &rules->items[i], home) &&
            merge_applies(&rules->items[i], state->input->account))
            return true;
    return false;
}

static bool is_on(const struct state *state, enum key key)
{
    return state->winner[key] && json_is_true(state->winner[key]->value);
}

static void set_winner(struct state *state, const struct rule *rule, enum scope scope)
{
    state->winner[rule->key] = rule;
    state->winner_scope[rule->key] = scope;
}

static void add_default(struct state *state, enum key key, json_t *value, const char *source)
{
    json_auto_t *name = json_string(source);

    state->failed |= !value || !name ||
                     rules_add(&state->defaults, &(struct rule){key, key, value, NULL, name}) < 0;
    json_decref(value);
}

static void load_defaults(struct state *state)
{
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (key_table[key].fallback && !key_is_list(key))
            add_default(state, key, json_loads(key_table[key].fallback, JSON_DECODE_ANY, NULL),
                        "default");
    if (state->input->scrub)
        add_default(state, KEY_ENV_SCRUB, json_true(), "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB");
    for (size_t i = 0; i < state->defaults.count; i++)
        set_winner(state, &state->defaults.items[i], SCOPE_DEFAULT);
}

static void unlock(struct state *state, const struct rule *rule)
{
    bool *unlocked = rule->key == KEY_UNLOCK_USER ? state->user_unlocked : state->project_unlocked;
    const char *name = json_string_value(rule->value);

    for (enum key key = 0; key < KEY_COUNT; key++)
        if (key_can_unlock(key, rule->key) && (streq(name, "*") || streq(name, key_name(key))))
            unlocked[key] = true;
    state->merge->project_unlocked |= rule->key == KEY_UNLOCK_PROJECT;
}

static bool is_project(enum scope scope)
{
    return scope == SCOPE_LOCAL || scope == SCOPE_PROJECT;
}

static bool is_credential(enum key key)
{
    return key_table[key].widens == WIDENS_IF_MASK;
}

/* The first pass: what the verdicts on other rules depend on. */
static void survey(struct state *state, const struct rule *rule, enum scope scope)
{
    enum key key = rule->key;

    state->managed_sets[key_lock(key)] |= scope == SCOPE_MANAGED && !shipped_is_cache(rule);
    if (!rule->value || is_replaced(state, rule))
        return;
    if (is_credential(key) && !value_widens(key, rule->value))
        state->failed |= json_object_set(state->denied, value_credential(rule->value), json_true());
    state->wanted[key] |= value_widens(key, rule->value) && !is_project(scope) &&
                          (scope == SCOPE_MANAGED || state->user_unlocked[key]);
    if (scope != SCOPE_MANAGED) {
        state->narrowed[key] |= json_is_boolean(rule->value) && !value_widens(key, rule->value) &&
                                key_table[key].access != ACCESS_MANAGED;
        return;
    }
    if (!key_is_list(key) && !(key == KEY_ENV_SCRUB && state->input->scrub))
        set_winner(state, rule, scope);
    if (key == KEY_UNLOCK_USER || key == KEY_UNLOCK_PROJECT)
        unlock(state, rule);
    state->frees_settings |=
        key == KEY_PROTECTED_EXCEPT && streq(json_string_value(rule->value), ".claude");
    state->has_file_rules |= key == KEY_ALLOW_WRITE || key == KEY_ALLOW_READ ||
                             key == KEY_DENY_WRITE || key == KEY_DENY_READ ||
                             key == KEY_CREDENTIAL_FILES ||
                             (key == KEY_BLOCK_READS && json_is_true(rule->value));
}

/* Locks that beat every unlock. Some hold for the managed policy's own rules too. */
static const char *hard_lock(const struct state *state, const struct rule *rule, enum scope scope)
{
    enum key key = rule->key;
    bool lower = scope != SCOPE_MANAGED;

    if ((is_on(state, KEY_ENV_SCRUB) || state->narrowed[KEY_ENV_SCRUB]) &&
        (key == KEY_EXCLUDED_COMMANDS || key == KEY_ALLOW_UNSANDBOXED_COMMANDS ||
         key == KEY_ALLOW_NESTED_USER_NAMESPACES || key == KEY_FILESYSTEM_DISABLED))
        return "envScrub turns it off";
    if (is_on(state, KEY_ALLOW_MANAGED_DOMAINS_ONLY) &&
        ((lower && key_lock(key) == KEY_ALLOWED_DOMAINS) || key == KEY_STRICT_ALLOWLIST))
        return "the managed policy sets allowManagedDomainsOnly";
    if (lower && key == KEY_EXCLUDED_COMMANDS &&
        is_on(state, KEY_ALLOW_MANAGED_EXCLUDED_COMMANDS_ONLY))
        return "the managed policy sets allowManagedExcludedCommandsOnly";
    if (lower && key == KEY_ALLOW_READ && is_on(state, KEY_ALLOW_MANAGED_READ_PATHS_ONLY))
        return "the managed policy sets allowManagedReadPathsOnly";
    if (lower && rule->origin == KEY_PERMISSIONS_ALLOW &&
        is_on(state, KEY_ALLOW_MANAGED_PERMISSION_RULES_ONLY))
        return "the managed policy sets allowManagedPermissionRulesOnly";
    if (lower && key == KEY_FILESYSTEM_DISABLED && state->has_file_rules)
        return "it is locked, because the managed policy has file rules";
    if (lower && key == KEY_ALLOW_NESTED_USER_NAMESPACES && state->managed_sets[key] &&
        !is_on(state, key))
        return "false from any scope wins, and the managed policy has it";
    if (state->narrowed[key] && (lower || key != KEY_ENV_SCRUB))
        return "another scope has the narrower value, which wins";
    if (lower && json_object_get(rule->value, "valueFile"))
        return "only the managed policy can name a valueFile";
    if (is_credential(key) && json_object_get(state->denied, value_credential(rule->value)))
        return "the credential is also denied, and a deny wins";
    return NULL;
}

/* Whether any of the kept rules of a key, resolved from `root`, passes the test. */
static bool any_path(struct state *state, enum key key, const char *root,
                     bool (*test)(const char *pattern, const char *path))
{
    CLEANUP(freep) char *home = pattern_quote(state->input->account->home);
    json_auto_t *patterns = json_array();

    for (enum scope scope = 0; scope <= SCOPE_DEFAULT; scope++) {
        const struct rules *kept = &state->merge->kept[scope];

        for (size_t i = 0; i < kept->count && !is_project(scope); i++)
            if (kept->items[i].key == key)
                state->failed |= !home || pattern_resolve(json_string_value(kept->items[i].value),
                                                          home, root, patterns) < 0;
    }
    for (size_t i = 0; i < json_array_size(patterns); i++)
        if (test(json_string_value(json_array_get(patterns, i)), state->input->project_root))
            return true;
    return false;
}

/*
 * Every view keeps a workspace's own .claude read-only. That vouches for it only if nothing above
 * is writable, where the account could have made the whole workspace, and if the file boundary
 * is not lowered in any other project.
 */
static bool is_protected_root(struct state *state)
{
    const char *project = state->input->project_root;
    CLEANUP(freep) char *root = project ? pattern_quote(project) : NULL;

    return root && !state->frees_settings && !state->wanted[KEY_FILESYSTEM_DISABLED] &&
           !state->wanted[KEY_ALLOW_NESTED_USER_NAMESPACES] && is_on(state, KEY_RESERVE_MISSING) &&
           is_on(state, KEY_ENABLED) && any_path(state, KEY_WORKSPACES, root, pattern_matches) &&
           !any_path(state, KEY_WORKSPACES, root, pattern_matches_above) &&
           !any_path(state, KEY_ALLOW_WRITE, root, pattern_matches_above);
}

/* Whether somebody other than the confined account wrote the file. */
static bool is_vouched(struct state *state, enum scope scope)
{
    const struct merge_layer *layer = &state->input->layers[scope];

    if (!is_project(scope))
        return state->input->own_workspace || layer->fixed || !layer->linked;
    return layer->fixed ||
           (!layer->linked && state->merge->project_unlocked && is_protected_root(state));
}

/* NULL if the rule counts; otherwise the reason why not. */
static const char *judge(const struct state *state, const struct rule *rule, enum scope scope,
                         bool vouched)
{
    enum key key = key_lock(rule->key);
    bool widens = value_widens(key, rule->value);
    const char *lock = widens ? hard_lock(state, rule, scope) : NULL;
    bool is_own = state->input->own_workspace && !is_project(scope) && !state->managed_sets[key] &&
                  key != KEY_WORKSPACES && key_table[key].form.type != TYPE_KEY;

    if (lock || scope == SCOPE_MANAGED || is_own)
        return lock;
    if (key_table[rule->key].access == ACCESS_MANAGED)
        return "only the managed policy can set this key";
    if (!widens)
        return NULL;
    if (scope == SCOPE_FLAG && !state->input->own_workspace)
        return "it would widen the sandbox, and a task's settings can only narrow";
    if (!key_can_unlock(key, is_project(scope) ? KEY_UNLOCK_PROJECT : KEY_UNLOCK_USER))
        return "it would widen the sandbox, and cannot be unlocked for this scope";
    if (!(is_project(scope) ? state->project_unlocked : state->user_unlocked)[key])
        return is_project(scope) ? "it would widen the sandbox, and is not in unlock.project"
                                 : "it would widen the sandbox, and is not in unlock.user";
    return vouched ? NULL : "it would widen the sandbox, and the account can change this file";
}

static void add_ignored(struct state *state, enum scope scope, json_t *item)
{
    if (++state->n_ignored[scope] > IGNORED_MAX && item) {
        json_decref(item);
        return;
    }
    if (state->n_ignored[scope] == IGNORED_MAX)
        json_object_set_new(item, "reason",
                            json_string("this and further entries are ignored, too many to list"));
    state->failed |= json_object_set_new(item, "scope", json_string(scope_name(scope))) < 0;
    state->failed |= json_array_append_new(state->merge->ignored, item) < 0;
}

static void ignore(struct state *state, const struct rule *rule, enum scope scope,
                   const char *reason)
{
    json_t *value = rule->written ? json_incref(rule->written)
                                  : value_redacted(key_table[rule->key].form.type, rule->value);

    add_ignored(state, scope,
                json_pack("{ss so sO si ss ss*}", "key", key_name(rule->origin), "value", value,
                          "source", rule->source, "line", (int)rule->line, "reason", reason,
                          "feeds", rule->key == rule->origin ? NULL : key_name(rule->key)));
}

static void keep(struct state *state, const struct rule *rule, enum scope scope)
{
    state->failed |= rules_add(&state->merge->kept[scope], rule) < 0;
}

/* A managed switch that a lock or a lower scope turns around falls back to its narrow value. */
static void judge_managed_switches(struct state *state)
{
    for (size_t i = 0; i < state->defaults.count; i++) {
        const struct rule *fallback = &state->defaults.items[i];
        const struct rule *rule = state->winner[fallback->key];
        const char *reason = state->winner_scope[fallback->key] == SCOPE_MANAGED
                                 ? judge(state, rule, SCOPE_MANAGED, true)
                                 : NULL;

        if (!reason || rule->key == KEY_ENV_SCRUB)
            continue;
        if (!state->narrowed[rule->key])
            ignore(state, rule, SCOPE_MANAGED, reason);
        state->winner[rule->key] = fallback;
        state->winner_scope[rule->key] = SCOPE_DEFAULT;
    }
}

static void take(struct state *state, const struct rule *rule, enum scope scope, bool vouched)
{
    const char *reason = judge(state, rule, scope, vouched);
    const struct rule *winner = state->winner[rule->key];
    enum scope held_by = winner ? state->winner_scope[rule->key] : SCOPE_DEFAULT;
    bool repeats = winner && json_equal(winner->value, rule->value);

    /* What the user has asked for holds outside this project too, and must stay the user's. */
    if (!reason && repeats && rule->key == KEY_BLOCK_READS)
        return;
    /* Saying what holds anyway is not worth a warning, unless it is about to be overturned. */
    if (reason && (!repeats || state->narrowed[rule->key]))
        ignore(state, rule, scope, reason);
    else if (!reason && key_is_list(rule->key))
        keep(state, rule, scope);
    else if (!reason && (scope < held_by ||
                         (held_by == SCOPE_MANAGED && !repeats && json_is_boolean(rule->value))))
        set_winner(state, rule, scope);
    else if (!reason && !repeats)
        ignore(state, rule, scope, "a stronger scope sets this key");
}

static void take_layer(struct state *state, enum scope scope)
{
    const struct rules *rules = state->input->layers[scope].rules;
    bool vouched = rules && is_vouched(state, scope);

    for (size_t i = 0; rules && i < rules->count; i++) {
        const struct rule *rule = &rules->items[i];

        if (rule->value && counts(state, rule) && !is_replaced(state, rule) &&
            (scope != SCOPE_MANAGED || key_is_list(rule->key)) &&
            !(rule->key == KEY_WORKSPACES && scope == SCOPE_MANAGED && state->input->own_workspace))
            take(state, rule, scope, vouched);
    }
    for (size_t i = 0; rules && scope != SCOPE_MANAGED && i < json_array_size(rules->idle); i++)
        add_ignored(state, scope, json_copy(json_array_get(rules->idle, i)));
}

static bool keeps_any(const struct state *state, enum key key)
{
    for (enum scope scope = 0; scope <= SCOPE_DEFAULT; scope++)
        for (size_t i = 0; i < state->merge->kept[scope].count; i++)
            if (state->merge->kept[scope].items[i].key == key)
                return true;
    return false;
}

/* Whoever writes an empty list may expect it to close what other files open. */
static void name_empty_lists(struct state *state, enum scope scope)
{
    const struct rules *rules = state->input->layers[scope].rules;

    for (size_t i = 0; rules && scope != SCOPE_MANAGED && i < rules->count; i++) {
        const struct rule *rule = &rules->items[i];

        if (!rule->value && (keeps_any(state, rule->key) ||
                             (rule->key == KEY_ALLOW_WRITE && keeps_any(state, KEY_WORKSPACES))))
            add_ignored(
                state, scope,
                json_pack("{ss sO si ss}", "key", key_name(rule->key), "source", rule->source,
                          "line", (int)rule->line, "reason",
                          rule->key == KEY_ALLOW_WRITE
                              ? "an empty list leaves the writable roots as they are; use denyWrite"
                              : "an empty list leaves the hosts that other files allow; use "
                                "deniedDomains"));
    }
}

static void keep_default_workspace(struct state *state)
{
    const char *own = state->input->own_workspace;
    CLEANUP(freep) char *quoted = own ? pattern_quote(own) : NULL;
    json_auto_t *fallback = json_loads(key_table[KEY_WORKSPACES].fallback, 0, NULL);
    json_auto_t *value =
        own ? json_string_nocheck(quoted) : json_incref(json_array_get(fallback, 0));
    json_auto_t *source = json_string("default");

    state->failed |= !value || !source;
    if (!state->failed && (own || !state->managed_sets[KEY_WORKSPACES]))
        keep(state, &(struct rule){KEY_WORKSPACES, KEY_WORKSPACES, value, NULL, source},
             SCOPE_DEFAULT);
}

/* With no line for them in policy.conf, the account is as safe as with the shipped one. */
static void keep_default_credentials(struct state *state)
{
    const struct rules *rules = state->input->layers[SCOPE_MANAGED].rules;
    json_auto_t *source = json_string("default");

    for (size_t i = 0; rules && i < rules->count; i++)
        if (rules->items[i].is_base && rules->items[i].key == KEY_CREDENTIAL_FILES)
            return;
    for (const struct shipped_credential *one = shipped_credentials; rules && one->path; one++) {
        json_auto_t *value = json_pack("{ss ss}", "path", one->path, "mode", "deny");
        const struct rule rule = {
            KEY_CREDENTIAL_FILES,        KEY_CREDENTIAL_FILES, value, NULL, source,
            .gives_way = !one->is_folder};

        state->failed |= !value || !source;
        if (!state->failed && !is_replaced(state, &rule)) {
            state->failed |= json_object_set(state->denied, one->path, json_true()) < 0;
            keep(state, &rule, SCOPE_DEFAULT);
        }
    }
}

static void survey_layer(struct state *state, enum scope scope)
{
    const struct rules *rules = state->input->layers[scope].rules;

    /* Profiles come after every file's own keys, wherever they are written. */
    for (int profiles = 0; rules && profiles < 2; profiles++)
        for (size_t i = 0; i < rules->count; i++)
            if ((rules->items[i].profile != NULL) == profiles && counts(state, &rules->items[i]))
                survey(state, &rules->items[i], scope);
}

static void run(struct state *state)
{
    /* Whether a project file is vouched for depends on what the other scopes make writable. */
    static const enum scope order[] = {SCOPE_MANAGED, SCOPE_FLAG, SCOPE_USER, SCOPE_LOCAL,
                                       SCOPE_PROJECT};

    for (size_t i = 0; i < COUNT(order); i++)
        survey_layer(state, order[i]);
    judge_managed_switches(state);
    keep_default_workspace(state);
    keep_default_credentials(state);
    for (size_t i = 0; i < COUNT(order); i++)
        take_layer(state, order[i]);
    for (size_t i = 0; i < COUNT(order); i++)
        name_empty_lists(state, order[i]);
    for (enum key key = 0; key < KEY_COUNT; key++) {
        if (state->winner[key])
            keep(state, state->winner[key], state->winner_scope[key]);
        state->merge->unlocked[key] =
            (state->user_unlocked[key] || state->project_unlocked[key]) &&
            !hard_lock(state, &(struct rule){key, key, json_true()}, SCOPE_USER);
    }
}

/* Keeping such a profile could keep a permission, and dropping it could drop a deny. */
static int check_doubts(const struct merge_input *input, char **error)
{
    const struct rules *rules = input->layers[SCOPE_MANAGED].rules;

    for (const char *const *group = input->account->groups; group && *group; group++) {
        const char *name = starts_with(*group, SETTINGS_IN_DOUBT) ? *group + 1 : NULL;

        for (size_t i = 0; name && rules && i < rules->count; i++)
            if (has_name(json_object_get(rules->items[i].profile, "groups"), name) &&
                !merge_applies(&rules->items[i], input->account))
                return text_fail(
                    error, -EHOSTDOWN,
                    "a profile depends on the group \"%s\", and the directory does not "
                    "say whether the account is still in it; mend the name service, or "
                    "if it has left, remove " PADDOCK_DATA_DIR "/accounts/%s",
                    name, input->account->name);
    }
    return 0;
}

int merge_scopes(const struct merge_input *input, struct merge *merge, char **error)
{
    json_auto_t *denied = json_object();
    struct state state = {input, merge, .denied = denied};
    int result = check_doubts(input, error);

    if (result < 0)
        return result;
    merge->ignored = json_array();
    load_defaults(&state);
    if (!state.failed)
        run(&state);
    rules_clear(&state.defaults);
    if (state.failed || !merge->ignored)
        return text_fail(error, -ENOMEM, "cannot merge the settings: %s", strerror(ENOMEM));
    return 0;
}

void merge_clear(struct merge *merge)
{
    for (enum scope scope = 0; scope <= SCOPE_DEFAULT; scope++)
        rules_clear(&merge->kept[scope]);
    json_decref(merge->ignored);
    merge->ignored = NULL;
}
