#include "managed/lost_deny.h"

#include "agent/lib/cleanup.h"
#include "managed/names.h"

static const char *const deny_keys[] = {
    "deny", "denyRead", "denyWrite", "deniedDomains", "deniedResolvedAddresses", "blockUnixSockets",
};

static const char *const deny_words[] = {"deny",   "denie",    "block", "blacklist",
                                         "forbid", "disallow", "hide",  "hidden"};

/* A setting of srt's, which says how deep it looks. */
#define SEARCH_DEPTH "mandatoryDenySearchDepth"

static bool is_comment(const struct node *node)
{
    return node->name && names_is_comment(node->name);
}

bool lost_deny_is_empty(const struct node *node)
{
    const json_t *value = node->value;

    for (const struct node *child = node->first; child; child = child->next)
        if (!is_comment(child) && !lost_deny_is_empty(child))
            return false;
    return !json_is_true(value) && !json_is_number(value) && json_string_length(value) == 0;
}

/* One of Paddock's deny keys, perhaps misspelt, or at the end of a dotted name. */
static bool is_deny_key(const char *name)
{
    const char *dot = strrchr(name, '.'), *own = dot ? dot + 1 : name;

    for (size_t i = 0; i < COUNT(deny_keys); i++)
        if (names_distance(own, deny_keys[i]) <= (strlen(own) > 6 ? 2U : 1U))
            return true;
    return false;
}

static bool has_deny_word(const char *name)
{
    for (size_t i = 0; i < COUNT(deny_words); i++)
        if (strcasestr(name, deny_words[i]))
            return !streq(name, SEARCH_DEPTH);
    return false;
}

/* By a name, or by a value such as a credential's mode, at any depth. */
static bool speaks_of_denying(const struct node *node)
{
    const char *text = json_string_value(node->value);

    if (is_comment(node))
        return false;
    if (node->name && (is_deny_key(node->name) || has_deny_word(node->name)))
        return !lost_deny_is_empty(node);
    for (const struct node *child = node->first; child; child = child->next)
        if (speaks_of_denying(child))
            return true;
    return text && strcasecmp(text, "deny") == 0;
}

/* Other tools have keys at the top and in "permissions", such as deniedMcpServers. */
static bool is_meant_for_paddock(const char *group, const char *name)
{
    bool close = false;

    if ((*group && !streq(group, "permissions")) || is_deny_key(name) ||
        starts_with(name, "sandbox.") || starts_with(name, "permissions."))
        return true;
    if (*group && (strcasestr(name, "deny") || strcasestr(name, "denie")))
        return true;

    free(names_nearest(group, name, &close));
    return close;
}

bool lost_deny_is_possible(const char *group, const struct node *member)
{
    return is_meant_for_paddock(group, member->name) && speaks_of_denying(member);
}
