/* Rules that do nothing because of what is, or is not, on this host. */
#include "managed/rules.h"
#include "agent/cli/doctor/doctor.h"
#include "agent/lib/member.h"
#include "agent/lib/paths.h"
#include "agent/lib/supply.h"
#include "agent/lib/text.h"
#include "agent/session/masking/masking.h"
#include "agent/session/reports.h"

#include <grp.h>

/* By a part of the reason that explain_skipped() gives. */
static const char *const fixes[][2] = {
    {"does not exist",
     "create it (\"paddock enroll\" makes folders in the home), or remove the rule"},
    {"nothing matches", "create what it names, or correct or remove the rule"},
    {"symbolic link", "name the path that the link leads to"},
    {"has its own", "remove the rule, or name a path that the sandbox shares with the host"},
    {"cannot reach", "let the account search each folder above it, or remove the rule"},
    {"not a device", "name a device node, or remove the rule"},
    {"not a socket", "name a socket or its folder, or remove the rule"},
    {"wildcard", "name the hidden path in full, or remove the rule"},
    {"hid", "narrow or remove the deny that covers it, or name another path"},
    {"den", "narrow or remove the deny that covers it, or name another path"},
};

static const char *fix_for(const char *reason)
{
    for (size_t i = 0; i < COUNT(fixes); i++)
        if (strstr(reason, fixes[i][0]))
            return fixes[i][1];
    return "change or remove the rule; \"paddock why\" names the one that decides";
}

static void check_profile(json_t *report, const struct rule *first)
{
    static const char *const kinds[][2] = {{"accounts", "account"}, {"groups", "group"}};
    const json_t *name;
    size_t i;

    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        json_array_foreach (json_object_get(first->profile, kinds[kind][0]), i, name) {
            const char *text = json_string_value(name);

            if (kind == 0 ? !getpwnam(text) : !getgrnam(text))
                doctor_warning(report, "rules", "correct the name, create it, or remove it",
                               "%s: the profile \"%s\" is for the %s \"%s\", which does not exist",
                               json_string_value(first->source),
                               member_text(first->profile, "name"), kinds[kind][1], text);
        }
    }
}

static bool has_known_hosts(const struct rule *rule, char **error)
{
    CLEANUP(closep) int fd = supply_open(member_text(rule->value, "knownHosts"), false, error);

    return fd >= 0;
}

void doctor_check_policy_rules(json_t *report, const struct rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->items[i];
        CLEANUP(freep) char *error = NULL;

        if (rule->profile && (i == 0 || rule->profile != rules->items[i - 1].profile))
            check_profile(report, rule);
        if (rule->key == KEY_APPROVERS && rule->value && !getgrnam(json_string_value(rule->value)))
            doctor_warning(report, "rules", "correct the name, create it, or remove it",
                           "%s:%u: approvers names the group \"%s\", which does not exist",
                           json_string_value(rule->source), rule->line,
                           json_string_value(rule->value));
        if (masking_check_value_file(rule->value, &error) < 0)
            doctor_warning(report, "rules",
                           "put the value in that file, as root's, with mode 0600, under folders "
                           "that only root can write",
                           "%s:%u: the valueFile %s supplies nothing: %s",
                           json_string_value(rule->source), rule->line,
                           member_text(rule->value, "valueFile"), error);
        else if (rule->key == KEY_SSH_KEYS && rule->value && !has_known_hosts(rule, &error))
            doctor_warning(report, "rules",
                           "put the hosts' keys in that file, which only root may write",
                           "%s:%u: the key cannot be used: %s", json_string_value(rule->source),
                           rule->line, error);
    }
}

/* A stand-in is mounted on the file, so it needs one. */
static void check_masked_files(json_t *report, const char *account, const struct settings *settings)
{
    struct settings_list list = settings_list(settings, KEY_CREDENTIAL_FILES);

    for (size_t i = 0; i < list.count; i++) {
        const struct settings_entry *entry = &list.entries[i];

        if (member_text(entry->json, "valueFile") && settings_entry_is_masked(entry) &&
            !strpbrk(entry->value, "*?[\\") && access(entry->value, F_OK) < 0 && errno == ENOENT)
            doctor_warning(report, "rules", "create the file; it can be empty",
                           "%s:%u: %s gets no stand-in for %s, which does not exist", entry->source,
                           entry->line, account, entry->value);
    }
}

static void check_shown(json_t *report, const char *account, const json_t *shown)
{
    const json_t *item;
    size_t i;

    json_array_foreach (json_object_get(shown, "skipped"), i, item)
        doctor_warning(report, "rules", fix_for(member_text(item, "reason")),
                       "%s:%d: %s \"%s\" does nothing for %s: %s", member_text(item, "source"),
                       (int)json_integer_value(json_object_get(item, "line")),
                       member_text(item, "key"), member_text(item, "value"), account,
                       member_text(item, "reason"));
    json_array_foreach (json_object_get(shown, "findings"), i, item)
        doctor_warning(
            report, "findings",
            member_text(item, "fix")
                ? member_text(item, "fix")
                : "inspect it before anyone uses it outside the sandbox, and remove it if it "
                  "is not meant to be there",
            "%s, for %s: %s", member_text(item, "path"), account, member_text(item, "reason"));
}

/* Settings that cannot be read refuse the account's commands, which the probe reports. */
static void check_settings(json_t *report, const struct account *account)
{
    const struct settings_cache_options options = {PADDOCK_POLICY_DIR, account->identity};
    CLEANUP(settings_cache_freep) struct settings_cache *cache = settings_cache_new(&options);
    CLEANUP(settings_unrefp) struct settings *settings = NULL;
    CLEANUP(freep) char *error = NULL;
    size_t before = json_array_size(report);

    if (reports_settings(cache, NULL, false, &settings, &error) < 0)
        return;

    json_auto_t *shown = reports_show(&account->identity, settings);
    check_shown(report, account->identity.name, shown);
    check_masked_files(report, account->identity.name, settings);
    if (shown && json_array_size(report) == before)
        doctor_ok(report, "rules", "no file rule of %s is skipped", account->identity.name);
    doctor_check_file_records(report, account, settings);
}

void doctor_check_account_rules(json_t *report, const struct account *account)
{
    int count = getgroups(0, NULL);
    CLEANUP(freep) gid_t *own = count < 0 ? NULL : allocate((size_t)count, sizeof(*own));

    if (!own || getgroups(count, own) < 0 || account_take_groups(account) < 0) {
        doctor_warning(report, "rules", "run doctor as root, with all capabilities",
                       "cannot take the groups of %s", account->identity.name);
        return;
    }
    check_settings(report, account);
    if (setgroups((size_t)count, own) < 0)
        doctor_problem(report, "rules", "try again", "cannot take root's groups back: %s",
                       strerror(errno));
}
