#include "agent/policy/file_rules.h"

#include "agent/lib/operation.h"
#include "agent/lib/path.h"
#include "agent/lib/plan_protocol.h"
#include "agent/session/files/service_paths.h"

#define OPENS (GRANT_READ | GRANT_LIFTS)

static void add(struct wire_message *lists, unsigned flags, const char *path, const char *rest)
{
    wire_add_format(lists, POLICY_FILE_RULE, "%x%s", flags, *path ? path : "/");
    wire_add(lists, POLICY_FILE_RULE, rest);
}

static unsigned flags_of(const struct plan *plan, const struct rule *rule)
{
    switch (rule->kind) {
    case RULE_HOME:
        return GRANT_OWN_MASK | (plan->flags & PLAN_PRIVATE_HOME ? GRANT_HOME : 0);
    case RULE_WORKSPACE:
    case RULE_WRITE:
        return OPENS | GRANT_WRITE | (streq(rule->pattern, "/") ? 0 : GRANT_OWN_MASK);
    case RULE_READ:
    case RULE_PERMIT:
        return OPENS;
    case RULE_SOCKET:
        return OPENS | GRANT_SOCKET;
    case RULE_DEVICE:
        return OPENS | GRANT_DEVICE;
    case RULE_MASK:
        return GRANT_MASK;
    case RULE_DENY_WRITE:
        return DENY_WRITE;
    case RULE_SEAL:
        return DENY_READ | DENY_OPENING;
    default:
        return rule_hides(rule) ? DENY_READ : 0;
    }
}

/* Only a workspace opens what a deny of `permissions` hides. */
static bool is_forbidden(const struct plan *plan, const struct rule *rule)
{
    for (const struct rule *other = plan->rules; other < plan->rules + plan->n_rules; other++)
        if (other->kind == RULE_FORBID && path_is_within(rule->pattern, other->pattern))
            return rule->kind != RULE_WORKSPACE;
    return false;
}

/* Such a rule is about the sandbox's own folder, and never brings in the host's. */
static bool is_about_own(const char *path, unsigned flags)
{
    const char *own = path_own_folder(path);

    return own && (flags & GRANT_READ) && !(flags & (GRANT_SOCKET | GRANT_DEVICE)) &&
           path_is_temporary(path);
}

static void add_rule(const struct plan *plan, const struct rule *rule, struct wire_message *lists)
{
    size_t length = path_literal_length(rule->pattern);
    CLEANUP(freep) char *path = path_from_pattern(rule->pattern, length);
    const char *rest = rule->pattern + length, *own = path_own_folder(path);
    unsigned flags = flags_of(plan, rule);

    if ((flags & GRANT_LIFTS) && is_forbidden(plan, rule))
        flags &= ~GRANT_LIFTS;
    if (flags != 0 && !is_about_own(path, flags) &&
        (*rest ? !(flags & (DENY_READ | DENY_WRITE)) : !own || !streq(path, own)))
        add(lists, flags, path, rest);
}

static void add_each(struct wire_message *lists, unsigned flags, const char *const *paths,
                     size_t count)
{
    for (size_t i = 0; i < count; i++)
        add(lists, flags, paths[i], "");
}

void file_rules_add(const struct plan *plan, struct wire_message *lists)
{
    add(lists, GRANT_READ, "/", "");
    for (size_t i = 0; i < OWN_FOLDER_COUNT; i++)
        add(lists, GRANT_AFRESH, own_folders[i].path, "");
    for (size_t i = 0; i < plan->n_rules; i++)
        add_rule(plan, &plan->rules[i], lists);
    add_each(lists, GRANT_WRITE | GRANT_FOR_ROOT, records, COUNT(records));
    add_each(lists, GRANT_DATABASE, databases, COUNT(databases));
    add_each(lists, GRANT_READ | GRANT_SOCKET, directory_sockets, COUNT(directory_sockets));
    add(lists, GRANT_SOCKET | GRANT_FOR_ROOT, SSSD_PRIVATE, "");
}
