#include "managed/settings.h"

#include "agent/lib/text.h"
#include "managed/command.h"
#include "managed/pattern.h"
#include "managed/report.h"
#include "managed/value.h"

#define ENTRIES_MAX 100000 /* in one list, once braces and roots are multiplied out */

struct entries {
    struct settings_entry *entries;
    size_t count;
};

struct settings {
    unsigned references;
    struct merge merge;
    struct entries lists[KEY_COUNT];
    json_t *texts; /* what the entries point to, besides the rules */
    json_t *values, *report;
    const char **removed;
    char *project_root;
};

const char *const settings_scrubbed_variables[] = {
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "ACTIONS_ID_TOKEN_REQUEST_URL",
    "ACTIONS_RUNTIME_TOKEN",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ARM_CLIENT_SECRET",
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AZURE_CLIENT_CERTIFICATE_PATH",
    "AZURE_CLIENT_SECRET",
    "AZURE_OPENAI_API_KEY",
    "CARGO_REGISTRY_TOKEN",
    "CI_JOB_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLOUDFLARE_API_TOKEN",
    "CLOUDSDK_AUTH_ACCESS_TOKEN",
    "DOCKER_AUTH_CONFIG",
    "GEMINI_API_KEY",
    "GH_ENTERPRISE_TOKEN",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_TOKEN",
    "GOOGLE_API_KEY",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "HF_TOKEN",
    "NODE_AUTH_TOKEN",
    "NPM_TOKEN",
    "OPENAI_API_KEY",
    "OTEL_EXPORTER_OTLP_HEADERS",
    "PGPASSWORD",
    "TWINE_PASSWORD",
    "VAULT_TOKEN",
    NULL,
};

/* The patterns that paths start from. */
struct bases {
    const char *home, *project;
    json_t *workspaces;
};

static int add_entry(struct settings *settings, enum key key, const struct settings_entry *entry)
{
    struct entries *list = &settings->lists[key];

    if (list->count == ENTRIES_MAX)
        return -E2BIG;
    if ((list->count & (list->count - 1)) == 0) {
        struct settings_entry *grown =
            reallocarray(list->entries, list->count * 2 + 1, sizeof(*grown));

        if (!grown)
            return -ENOMEM;
        list->entries = grown;
    }
    list->entries[list->count++] = *entry;
    return 0;
}

/* In the user's file, Claude Code starts these at ~/.claude. A deny holds in both readings. */
static bool starts_beside_file(const struct rule *rule, enum scope scope)
{
    const char *written = json_string_value(rule->written);
    const char *argument = written ? strchr(written, '(') : NULL;

    return scope == SCOPE_USER && !value_widens(rule->key, rule->value) &&
           (!argument || argument[strspn(argument, "( ")] == '/');
}

/*
 * The project root comes from the working directory, which never makes anything writable. So of the
 * user's relative paths only those that narrow follow it.
 */
static int resolve(const char *path, const struct rule *rule, enum scope scope,
                   const struct bases *bases, json_t *patterns)
{
    bool in_project = scope == SCOPE_LOCAL || scope == SCOPE_PROJECT;
    bool follows =
        bases->project && scope != SCOPE_MANAGED && !value_widens(rule->key, rule->value);
    int r = 0;

    if (!pattern_is_relative(path) || in_project)
        return pattern_resolve(path, bases->home, bases->project, patterns);
    if (starts_beside_file(rule, scope)) {
        CLEANUP(freep) char *folder = text_format("%s/.claude", bases->home);

        r = pattern_resolve(path, bases->home, folder, patterns);
    }
    for (size_t i = 0; r >= 0 && i < json_array_size(bases->workspaces); i++) {
        const char *root = json_string_value(json_array_get(bases->workspaces, i));

        follows = follows && !streq(root, bases->project);
        r = pattern_resolve(path, bases->home, root, patterns);
    }
    return r >= 0 && follows ? pattern_resolve(path, bases->home, bases->project, patterns) : r;
}

/* A text for the rule: its own, or a record's first field, or its JSON. */
static const char *rule_text(struct settings *settings, const struct rule *rule)
{
    const struct key_form *fields = key_table[rule->key].form.fields;
    const json_t *value =
        fields && fields->required ? json_object_get(rule->value, fields->name) : rule->value;

    if (json_is_string(value))
        return json_string_value(value);

    CLEANUP(freep) char *dumped = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    json_t *text = json_string(dumped);
    return json_array_append_new(settings->texts, text) < 0 ? NULL : json_string_value(text);
}

static int add_rule(struct settings *settings, const struct rule *rule, enum scope scope,
                    const struct bases *bases)
{
    enum key_type type = key_table[rule->key].form.type;
    const char *text = rule_text(settings, rule);
    struct settings_entry entry = {
        text,        rule->written ? json_string_value(rule->written) : text,
        rule->value, rule->origin,
        scope,       json_string_value(rule->source),
        rule->line};

    if (!text)
        return -ENOMEM;
    if (type != TYPE_PATH && type != TYPE_DEVICE && rule->key != KEY_CREDENTIAL_FILES)
        return add_entry(settings, rule->key, &entry);

    size_t first = json_array_size(settings->texts);
    int r = resolve(text, rule, scope, bases, settings->texts);
    if (r >= 0 && !value_widens(rule->key, rule->value))
        r = pattern_add_spans(settings->texts, first);
    for (size_t i = first; r >= 0 && i < json_array_size(settings->texts); i++) {
        json_t *pattern = json_array_get(settings->texts, i);

        entry.value = json_string_value(pattern);
        r = add_entry(settings, rule->key, &entry);
        if (r >= 0 && rule->key == KEY_WORKSPACES && json_array_append(bases->workspaces, pattern))
            r = -ENOMEM;
    }
    return r;
}

static int add_lists(struct settings *settings, const struct merge_input *input, char **error)
{
    CLEANUP(freep) char *home = pattern_quote(input->account->home);
    CLEANUP(freep) char *project = input->project_root ? pattern_quote(input->project_root) : NULL;
    json_auto_t *workspaces = json_array();
    const struct bases bases = {home, project, workspaces};
    int r = !home || (input->project_root && !project) ? -ENOMEM : 0;

    /* Workspaces first, since other paths start from them. */
    for (int others = 0; others < 2; others++) {
        for (enum scope scope = 0; scope <= SCOPE_DEFAULT; scope++) {
            for (size_t i = 0; r >= 0 && i < settings->merge.kept[scope].count; i++) {
                const struct rule *rule = &settings->merge.kept[scope].items[i];

                if ((rule->key != KEY_WORKSPACES) == others)
                    r = add_rule(settings, rule, scope, &bases);
                if (r == -E2BIG)
                    text_fail(error, r, "%s:%u: %s comes to more than 100,000 paths; use globs",
                              json_string_value(rule->source), rule->line, key_name(rule->key));
            }
        }
    }
    return r;
}

static bool is_listed(const struct entries *list, const char *value)
{
    for (size_t i = 0; i < list->count; i++)
        if (streq(list->entries[i].value, value))
            return true;
    return false;
}

/* The merge compares paths as written; two spellings of one path meet only here. */
static void drop_denied_masks(struct entries *list)
{
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++) {
        bool denied = false;

        for (size_t j = 0; settings_entry_is_masked(&list->entries[i]) && j < list->count; j++)
            denied |= !settings_entry_is_masked(&list->entries[j]) &&
                      streq(list->entries[i].value, list->entries[j].value);
        if (!denied)
            list->entries[kept++] = list->entries[i];
    }
    list->count = kept;
}

static int list_removed(struct settings *settings)
{
    const struct entries *list = &settings->lists[KEY_CREDENTIAL_ENV_VARS];
    const char **out = settings->removed =
        calloc(list->count + COUNT(settings_scrubbed_variables) + 1, sizeof(*out));

    if (!out)
        return -ENOMEM;
    for (size_t i = 0; i < list->count; i++)
        if (!settings_entry_is_masked(&list->entries[i]))
            *out++ = list->entries[i].value;
    for (size_t i = 0; settings_bool(settings, KEY_ENV_SCRUB) && settings_scrubbed_variables[i];
         i++)
        if (!is_listed(list, settings_scrubbed_variables[i]))
            *out++ = settings_scrubbed_variables[i];
    return 0;
}

static int finish(struct settings *settings, const char *project_root)
{
    drop_denied_masks(&settings->lists[KEY_CREDENTIAL_FILES]);
    settings->project_root = project_root ? strdup(project_root) : NULL;
    settings->values = report_values(&settings->merge);
    settings->report = settings->values ? report_new(&settings->merge, settings->values) : NULL;
    if (!settings->report || (project_root && !settings->project_root))
        return -ENOMEM;
    return list_removed(settings);
}

int settings_new(const struct merge_input *input, struct settings **settings, char **error)
{
    CLEANUP(settings_unrefp) struct settings *made = calloc(1, sizeof(*made));

    *error = NULL;
    if (!made)
        return -ENOMEM;
    made->references = 1;
    made->texts = json_array();

    int r = merge_scopes(input, &made->merge, error);
    if (r >= 0)
        r = add_lists(made, input, error);
    if (r >= 0)
        r = finish(made, input->project_root);
    if (r < 0)
        return r;
    *settings = take_ptr(&made);
    return 0;
}

const struct rules *settings_layer(const struct settings *settings, enum scope scope)
{
    return settings ? &settings->merge.kept[scope] : NULL;
}

bool settings_is_shared(const struct settings *settings)
{
    return settings && settings->references > 1;
}

struct settings *settings_ref(struct settings *settings)
{
    if (settings)
        settings->references++;
    return settings;
}

void settings_unref(struct settings *settings)
{
    if (!settings || --settings->references > 0)
        return;
    for (enum key key = 0; key < KEY_COUNT; key++)
        free(settings->lists[key].entries);
    merge_clear(&settings->merge);
    json_decref(settings->texts);
    json_decref(settings->values);
    json_decref(settings->report);
    free(settings->removed);
    free(settings->project_root);
    free(settings);
}

void settings_unrefp(struct settings **settings)
{
    settings_unref(*settings);
}

const json_t *settings_json(const struct settings *settings, enum key key)
{
    return json_object_get(settings->values, key_name(key));
}

bool settings_bool(const struct settings *settings, enum key key)
{
    return json_is_true(settings_json(settings, key));
}

int64_t settings_integer(const struct settings *settings, enum key key)
{
    return value_integer(key_table[key].form.type, settings_json(settings, key));
}

const char *settings_string(const struct settings *settings, enum key key)
{
    return json_string_value(settings_json(settings, key));
}

struct settings_list settings_list(const struct settings *settings, enum key key)
{
    return (struct settings_list){settings->lists[key].entries, settings->lists[key].count};
}

bool settings_entry_is_masked(const struct settings_entry *entry)
{
    return key_table[entry->origin].widens == WIDENS_IF_MASK &&
           value_widens(entry->origin, entry->json);
}

const char *const *settings_removed_variables(const struct settings *settings)
{
    return settings->removed;
}

const struct settings_entry *settings_match_command(const struct settings *settings, enum key key,
                                                    const char *text)
{
    const struct entries *list = &settings->lists[key];
    CLEANUP(freep) char **argv = NULL;

    if (key == KEY_EXCLUDED_COMMANDS && (list->count == 0 || command_split(text, &argv) < 0))
        return NULL;
    for (size_t i = 0; i < list->count; i++)
        if (argv ? command_is_excluded(list->entries[i].value, argv)
                 : command_matches_part(list->entries[i].value, text))
            return &list->entries[i];
    return NULL;
}

const char *settings_project_root(const struct settings *settings)
{
    return settings->project_root;
}

bool settings_is_unlocked(const struct settings *settings, enum key key)
{
    return settings->merge.unlocked[key];
}

bool settings_project_unlocked(const struct settings *settings)
{
    return settings->merge.project_unlocked;
}

const char *settings_digest(const struct settings *settings)
{
    return json_string_value(json_object_get(settings->report, "digest"));
}

const json_t *settings_report(const struct settings *settings)
{
    return settings->report;
}
