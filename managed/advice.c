#include "managed/advice.h"

#include "agent/lib/paths.h"
#include "agent/lib/text.h"
#include "managed/pattern.h"
#include "managed/value.h"

#include <fnmatch.h>

/* Programs that run what their arguments say, or what a file in the workspace says. */
static const char *const interpreters[] = {
    "awk",    "bash",   "bun",     "busybox", "cargo", "cmake", "csh",     "dash", "deno",
    "doas",   "docker", "env",     "fish",    "find",  "gawk",  "gdb",     "git",  "go",
    "gradle", "java",   "ksh",     "lua",     "make",  "mvn",   "nice",    "node", "nohup",
    "npm",    "npx",    "nsenter", "perl",    "php",   "pip",   "pip3",    "pnpm", "podman",
    "pwsh",   "pytest", "python",  "python3", "rsync", "ruby",  "screen",  "sed",  "setsid",
    "sh",     "ssh",    "su",      "sudo",    "tar",   "tclsh", "timeout", "tmux", "uv",
    "uvx",    "vi",     "vim",     "xargs",   "yarn",  "zsh",
};

/* These need no argument to do so: they read commands from their input. */
static const char *const readers[] = {
    "bash", "csh",  "dash",   "fish",    "ksh",  "lua", "make",  "node", "perl",
    "php",  "pwsh", "python", "python3", "ruby", "sh",  "tclsh", "zsh",
};

/* A rule of one key that another key, when it has this value, leaves with no effect. */
static const struct override {
    enum key key, by;
    bool value;
} overrides[] = {
    {KEY_EXCLUDED_COMMANDS, KEY_ENV_SCRUB, true},
    {KEY_ALLOW_UNSANDBOXED_COMMANDS, KEY_ENV_SCRUB, true},
    {KEY_ALLOW_NESTED_USER_NAMESPACES, KEY_ENV_SCRUB, true},
    {KEY_FILESYSTEM_DISABLED, KEY_ENV_SCRUB, true},
    {KEY_STRICT_ALLOWLIST, KEY_ALLOW_MANAGED_DOMAINS_ONLY, true},
    {KEY_ALLOW_UNIX_SOCKETS, KEY_BLOCK_UNIX_SOCKETS, true},
    {KEY_SSH_KEYS, KEY_BLOCK_UNIX_SOCKETS, true},
    {KEY_ALLOW_ALL_UNIX_SOCKETS, KEY_BLOCK_UNIX_SOCKETS, true},
    {KEY_DENY_READ, KEY_FILESYSTEM_DISABLED, true},
    {KEY_DENY_WRITE, KEY_FILESYSTEM_DISABLED, true},
    {KEY_CREDENTIAL_FILES, KEY_FILESYSTEM_DISABLED, true},
};

/* What holds for every account: the last rule of each key, and the entries of the deny lists. */
struct common {
    bool chooses_own; /* some line sets ownRepositories */
    const struct rule *last[KEY_COUNT];
    const struct rule *escape; /* that may run git outside */
    json_t *denied;            /* "KEY VALUE" as names */
};

static bool is_named(const char *program, const char *const *names, size_t count)
{
    CLEANUP(freep) char *plain = copy_text(program);

    for (size_t end = strlen(program); end > 1 && strchr("0123456789.", plain[end - 1]);)
        plain[--end] = '\0'; /* python3.11 */
    for (size_t i = 0; i < count; i++)
        if (fnmatch(program, names[i], 0) == 0 || streq(plain, names[i]))
            return true;
    return false;
}

static char *advise_exclusion(const char *pattern)
{
    CLEANUP(freep) char *first = must(strndup(pattern, strcspn(pattern, " :")));
    const char *program = basename(first);
    bool bare = !strpbrk(pattern, " *");

    if (streq(program, "unshare"))
        return copy_text("does nothing, since unshare never runs outside; remove it");
    if (strpbrk(pattern, "|&;<>`$()") || strchr(first, '='))
        return copy_text("does nothing, since text with an operator, substitution, redirection or "
                         "assignment stays inside; name one simple command");
    if (bare ? is_named(program, readers, COUNT(readers))
             : strchr(pattern, '*') && is_named(program, interpreters, COUNT(interpreters)))
        return copy_text(
            "hands over a shell or interpreter, so the account can run anything outside "
            "the sandbox; name a program that only does one job");
    if (strchr(first, '/') && first[0] != '/')
        return copy_text("names a program that the account can replace; write an absolute path");
    if (bare)
        return text_format("matches only the bare word; write \"%s *\" to take arguments", pattern);
    return NULL;
}

static bool is_on(const struct common *common, enum key key)
{
    return common->last[key] && json_is_true(common->last[key]->value);
}

static char *advise_unlock(const struct common *common, const char *name)
{
    enum key key = key_find(name);
    enum key lock = key == KEY_ALLOWED_DOMAINS     ? KEY_ALLOW_MANAGED_DOMAINS_ONLY
                    : key == KEY_ALLOW_READ        ? KEY_ALLOW_MANAGED_READ_PATHS_ONLY
                    : key == KEY_EXCLUDED_COMMANDS ? KEY_ALLOW_MANAGED_EXCLUDED_COMMANDS_ONLY
                                                   : KEY_COUNT;

    if (lock == KEY_COUNT || !is_on(common, lock))
        return NULL;
    return text_format("does nothing while %s is true; remove one of them", key_name(lock));
}

static bool is_denied(const struct common *common, enum key deny, const char *value)
{
    CLEANUP(freep) char *name = text_format("%d %s", deny, value);

    return json_object_get(common->denied, name);
}

static char *advise(const struct common *common, const struct rule *rule)
{
    const char *text = json_string_value(rule->value);
    bool has_effect = !json_is_boolean(rule->value) || value_widens(rule->key, rule->value);

    for (const struct override *row = overrides; row < overrides + COUNT(overrides); row++)
        if (row->key == rule->key && has_effect && !rule->profile && is_on(common, row->by))
            return text_format("does nothing while %s is true; remove one of them",
                               key_name(row->by));
    if ((rule->key == KEY_ALLOWED_DOMAINS && (is_denied(common, KEY_DENIED_DOMAINS, text) ||
                                              is_denied(common, KEY_DENIED_DOMAINS, "*"))) ||
        (rule->key == KEY_ALLOW_WRITE && is_denied(common, KEY_DENY_WRITE, text)))
        return copy_text(
            "does nothing, since it is also denied and a deny wins; remove one of them");
    if (rule->key == KEY_ALLOWED_DOMAINS && streq(text, "*"))
        return copy_text("allows every host; list the ones that are needed");
    if (rule->key == KEY_AUDIT_FILES && !has_effect && common->last[KEY_AUDIT_EXEC] &&
        !is_on(common, KEY_AUDIT_EXEC))
        return copy_text("does nothing while auditExec is false; remove one of them");
    if (rule->key == KEY_APPROVERS && streq(text, PADDOCK_GROUP))
        return copy_text("does nothing, since no designated account can be an approver; name a "
                         "group of people");
    if (rule->key == KEY_LEARN && has_effect)
        return copy_text(
            common->last[KEY_AUDIT_EXEC] && !is_on(common, KEY_AUDIT_EXEC)
                ? "allows every unlisted host, and learns no path while auditExec is false"
                : "allows every unlisted host; remove it once \"paddock suggest\" is applied");
    if (rule->key == KEY_BLOCK_READS && !has_effect && !rule->profile &&
        is_on(common, KEY_FILESYSTEM_DISABLED))
        return text_format("does nothing while %s is true; remove one of them",
                           key_name(KEY_FILESYSTEM_DISABLED));
    if (rule->key == KEY_ENABLED && has_effect)
        return copy_text("is false, so commands run unconfined and no other rule holds; remove it");
    if (rule->key == KEY_EXCLUDED_COMMANDS)
        return advise_exclusion(text);
    if (rule->key == KEY_OWN_REPOSITORIES && streq(text, "guarded"))
        return copy_text("is read as \"free\"; write that, or \"protected\"");
    if (rule->key == KEY_OWN_REPOSITORIES && streq(text, "free") && common->escape &&
        (rule->profile || rule == common->last[rule->key]))
        return text_format(
            "leaves hooks and settings to the account, and git would obey them outside the "
            "sandbox through %s at %s:%u; use \"protected\"",
            key_name(common->escape->key), json_string_value(common->escape->source),
            common->escape->line);
    if (rule->key == KEY_DENY_READ && pattern_names_toolchain(text))
        return copy_text(
            "hides a toolchain, so the programs that load from it fail; remove the rule");
    if (key_table[rule->key].form.type == TYPE_KEY)
        return advise_unlock(common, text);
    if (key_table[rule->key].form.type == TYPE_PATH && pattern_looks_negated(text))
        return copy_text("starts with \"!\", which does not negate; use the opposite list");
    return NULL;
}

static bool may_run_git(const struct rule *rule)
{
    static const char *const callers[] = {"gh", "glab", "hub", "pre-commit"};
    const char *text = json_string_value(rule->value);
    CLEANUP(freep) char *first = text ? must(strndup(text, strcspn(text, " :"))) : NULL;

    if (rule->key != KEY_EXCLUDED_COMMANDS || !first)
        return rule->key == KEY_ALLOW_UNSANDBOXED_COMMANDS && json_is_true(rule->value);
    return is_named(basename(first), callers, COUNT(callers)) ||
           is_named(basename(first), interpreters, COUNT(interpreters));
}

static void gather(const struct rules *rules, struct common *common)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->items[i];

        if (!rule->profile)
            common->last[rule->key] = rule;
        if (may_run_git(rule))
            common->escape = rule;
        if (rule->profile || !rule->value ||
            (rule->key != KEY_DENIED_DOMAINS && rule->key != KEY_DENY_WRITE))
            continue;

        CLEANUP(freep) char *name = text_format("%d %s", rule->key, json_string_value(rule->value));
        json_object_set_new(common->denied, name, json_true());
    }
}

/* Takes the advice, which may be NULL. */
static void warn(json_t *warnings, const struct rule *rule, char *advice)
{
    CLEANUP(freep) char *label = advice ? rule_label(rule) : NULL;
    CLEANUP(freep)
    char *text = label ? text_format("%s:%u: %s %s", json_string_value(rule->source), rule->line,
                                     label, advice)
                       : NULL;

    if (advice)
        json_array_append_new(warnings, node_text(text));
    free(advice);
}

int advice_collect(const struct rules *rules, json_t *warnings)
{
    json_auto_t *denied = json_object();
    struct common common = {.denied = denied};
    size_t index;
    json_t *note;

    gather(rules, &common);
    json_array_foreach (rules->idle, index, note)
        json_array_append_new(warnings, rules_note_text(note));
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->items[i];

        warn(warnings, rule, rule->value ? advise(&common, rule) : NULL);
        common.chooses_own |= rule->key == KEY_OWN_REPOSITORIES;
    }
    if (common.escape && !common.chooses_own)
        warn(warnings, common.escape,
             copy_text("could run git in the account's own repositories. Their hooks and settings "
                       "are the account's, and git would obey them outside the sandbox; set "
                       "sandbox.protectedPaths.ownRepositories to \"protected\""));
    return 0;
}
