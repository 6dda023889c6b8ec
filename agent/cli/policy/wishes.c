#include "agent/cli/policy/wishes.h"

#include "agent/cli/ask.h"
#include "agent/cli/policy/request_wishes.h"
#include "agent/cli/policy/wish_list.h"
#include "agent/lib/member.h"
#include "agent/lib/path.h"
#include "agent/lib/text.h"
#include "agent/session/files/explain.h"
#include "agent/session/files/protected_names.h"
#include "managed/domain.h"
#include "managed/network_rules.h"
#include "managed/pattern.h"
#include "managed/shipped.h"

#define GUESSED_PORT 443

/* Each object has its entries by value. */
struct wishes {
    const struct trial *trial;
    json_t *hosts, *paths, *declined;
    json_t *barred; /* the reason for each host's name that is never to be suggested */
};

static bool is(const json_t *attempt, const char *name, const char *value)
{
    return streq(cli_text(attempt, name), value);
}

static bool is_unlisted(const json_t *attempt)
{
    return is(attempt, "verdict", "deny") ? is(attempt, "rule", "unlisted")
                                          : is(attempt, "key", RULES_LEARN);
}

static void note_bar(struct wishes *wishes, const json_t *attempt)
{
    struct domain_host host;
    uint16_t port;

    if (!is(attempt, "action", "connect") || is(attempt, "verdict", "allow") ||
        is_unlisted(attempt) ||
        domain_authority_parse(cli_text(attempt, "target"), &host, &port) < 0)
        return;
    if (is(attempt, "verdict", "refused"))
        json_object_set_new(wishes->barred, host.name, json_string("an approver denied it"));
    else if (!is(attempt, "key", "sandbox.network.allowedDomains") ||
             member_text(attempt, "address"))
        json_object_set_new(wishes->barred, host.name,
                            json_string("it is denied, or its address is denied or guarded"));
}

static bool has_a_port(const struct wishes *wishes, const char *name)
{
    const char *value;
    json_t *entry;

    json_object_foreach (wishes->hosts, value, entry)
        if (starts_with(value, name) && value[strlen(name)] == ':')
            return true;
    return false;
}

/* NULL if the policy lacks only an entry for it, and "" if it allows it by now. */
static const char *judge_host(const struct wishes *wishes, const struct domain_host *host,
                              const char *target)
{
    const struct address_set none = {0};
    CLEANUP(freep) char *error = NULL;
    json_auto_t *verdict = NULL;
    struct in6_addr known[2];

    if (domain_known_addresses(host, known) > 0 && address_class(&known[0], &none))
        return "it is a guarded address, or this machine's; see hostPorts";
    if (member_text(wishes->barred, host->name))
        return member_text(wishes->barred, host->name);
    if (trial_ask(wishes->trial, "connect", target, &verdict, &error) < 0)
        return "it cannot be judged";
    if (!member_text(verdict, "rule"))
        return NULL;
    return json_is_true(json_object_get(verdict, "allowed")) ? "" : "the policy denies it";
}

/* A look-up has no port, and an entry without one would allow them all. */
static void wish_for_host(struct wishes *wishes, const json_t *attempt, bool look_ups)
{
    const char *target = cli_text(attempt, "target"), *objection;
    char value[DOMAIN_AUTHORITY_MAX];
    struct domain_host host;
    json_t *entry;
    uint16_t port;

    if (domain_authority_parse(target, &host, &port) < 0 || (port == 0) != look_ups ||
        is(attempt, "verdict", "refused") ||
        (is(attempt, "verdict", "allow") && !is_unlisted(attempt)))
        return;
    if ((objection = judge_host(wishes, &host, target))) {
        if (*objection)
            wish_list_decline(wishes->declined, target, attempt, objection);
    } else if (port > 0) {
        wish_list_count(wishes->hosts, target, attempt);
    } else if (!has_a_port(wishes, host.name)) {
        entry = wish_list_count(wishes->hosts,
                                domain_authority_format(host.name, GUESSED_PORT, value), attempt);
        json_object_set_new(entry, "note", json_string("only looked up, so the port is a guess"));
    }
}

static bool overlaps(const char *a, const char *b)
{
    return path_is_within(a, b) || path_is_within(b, a);
}

/* The shipped credentials count even where the policy has dropped them. */
static bool touches_secret(const struct trial *trial, const char *path)
{
    static const enum key keys[] = {KEY_CREDENTIAL_FILES, KEY_DENY_READ, KEY_DENY_WRITE};

    for (const struct shipped_credential *one = shipped_credentials; one->path; one++) {
        CLEANUP(freep) char *whole = text_format("%s%s", trial->account.home, one->path + 1);

        if (overlaps(path, whole))
            return true;
    }
    for (size_t i = 0; i < COUNT(keys); i++) {
        const struct settings_list list = settings_list(trial->settings, keys[i]);

        for (const struct settings_entry *e = list.entries; e < list.entries + list.count; e++) {
            CLEANUP(freep) char *start = path_from_pattern(e->value, path_literal_length(e->value));

            if (path_is_within(start, path) || pattern_matches(e->value, path) ||
                pattern_matches_above(e->value, path))
                return true;
        }
    }
    return false;
}

static bool is_the_systems(const char *path)
{
    static const char *const folders[] = {"/bin",  "/boot", "/etc", "/lib", "/lib64",    "/root",
                                          "/sbin", "/sys",  "/usr", "/run", "/var/spool"};

    for (size_t i = 0; i < COUNT(folders); i++)
        if (overlaps(path, folders[i]))
            return true;
    return path_own_folder(path) || !strchr(path + 1, '/');
}

/* As judge_host(), for the path that was tried and the one that would have to be writable. */
static const char *judge_path(const struct trial *trial, const char *tried, const char *path)
{
    CLEANUP(freep) char *error = NULL, *escaped = text_escape(path);
    json_auto_t *verdict = NULL;

    /* A backslash may be the record's, in place of a control character. */
    if (strpbrk(escaped, "\\$") || trial_ask(trial, "write", tried, &verdict, &error) < 0)
        return "its name cannot stand in a policy";
    if (json_is_true(json_object_get(verdict, "allowed")))
        return "";
    if (touches_secret(trial, tried))
        return "it is, or holds, a credential or a denied path";
    if (!strstr(cli_text(verdict, "reason"), "outside the workspaces") ||
        protect_would_cover(tried, trial->account.home))
        return "it is, or holds, a protected path";
    if (path_is_within(trial->account.home, path))
        return "it would open the whole home; see privateHome";
    if (touches_secret(trial, path) || protect_would_cover(path, trial->account.home))
        return "its folder holds a credential or a protected path";
    return is_the_systems(path) ? "it is the system's" : NULL;
}

static void wish_for_path(struct wishes *wishes, const json_t *attempt)
{
    CLEANUP(freep) char *tried = explain_normalize(cli_text(attempt, "target"));
    bool needs_parent = is(attempt, "access", "create") || is(attempt, "access", "remove");
    CLEANUP(freep) char *path = needs_parent ? path_parent(tried) : copy_text(tried);
    const char *objection = is(attempt, "reason", "it is hidden")
                                ? "it is a credential, or a rule hides it"
                                : judge_path(wishes->trial, tried, path);
    json_t *entry;

    if (objection && *objection)
        wish_list_decline(wishes->declined, tried, attempt, objection);
    if (objection)
        return;
    entry = wish_list_count(wishes->paths, path, attempt);
    if (!is(attempt, "access", "write"))
        json_object_set_new(entry, "folder", json_true());
    if (is(attempt, "access", "mkdir"))
        json_object_set_new(entry, "note",
                            path_is_within(path, wishes->trial->account.home)
                                ? json_string("\"paddock enroll\" makes this folder")
                                : json_string("make this folder, for the account"));
}

/* An entry gives way to the topmost one above it. */
static void merge_paths(json_t *paths)
{
    const char *path;
    json_t *entry;
    void *spare;

    json_object_foreach_safe (paths, spare, path, entry) {
        json_t *above = NULL;

        for (const char *end = path; !above && (end = strchr(end + 1, '/'));) {
            CLEANUP(freep) char *folder = must(strndup(path, (size_t)(end - path)));

            above = json_object_get(paths, folder);
        }
        if (above) {
            wish_list_add_count(above, entry);
            json_object_del(paths, path);
        }
    }
}

/* As a pattern for that path alone. With a slash at the end, `paddock enroll` takes it for a
 * folder. */
static void spell_paths(json_t *paths, const char *home)
{
    const char *path;
    json_t *entry;

    json_object_foreach (paths, path, entry) {
        bool is_home = path_is_within(path, home),
             is_folder = json_object_del(entry, "folder") == 0;
        CLEANUP(freep) char *quoted = must(pattern_quote(is_home ? path + strlen(home) : path));
        bool ends_in_space = quoted[strlen(quoted) - 1] == ' ';

        json_object_set_new(entry, "value",
                            json_sprintf("%s%.*s%s%s", is_home ? "~" : "",
                                         (int)strlen(quoted) - ends_in_space, quoted,
                                         ends_in_space ? "[ ]" : "", is_folder ? "/" : ""));
    }
}

json_t *wishes_from_attempts(const struct trial *trial, const json_t *attempts)
{
    json_auto_t *hosts = json_object(), *paths = json_object(), *declined = json_object();
    json_auto_t *barred = json_object();
    struct wishes wishes = {trial, hosts, paths, declined, barred};
    const json_t *attempt;
    json_t *all;
    size_t i;

    json_array_foreach (attempts, i, attempt)
        note_bar(&wishes, attempt);
    for (int look_ups = 0; look_ups < 2; look_ups++)
        json_array_foreach (attempts, i, attempt)
            if (is(attempt, "action", "connect"))
                wish_for_host(&wishes, attempt, look_ups);
    json_array_foreach (attempts, i, attempt)
        if (member_text(attempt, "access"))
            wish_for_path(&wishes, attempt);
    merge_paths(paths);
    spell_paths(paths, trial->account.home);
    all = request_wishes(trial, attempts, hosts, declined);
    json_object_update_new(all, json_pack("{so so so}", "allowedDomains", wish_list_sorted(hosts),
                                          "allowWrite", wish_list_sorted(paths), "declined",
                                          wish_list_sorted(declined)));
    return all;
}
