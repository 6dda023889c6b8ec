/* Settings that the table of keys accepts and nothing enforces. They are refused by name. */
#include "agent/base/cleanup.h"
#include "managed/rules.h"
#include "managed/value.h"

static bool is_set(const struct rule *rule)
{
    return true;
}

static bool is_mask(const struct rule *rule)
{
    return value_widens(rule->key, rule->value);
}

static const struct unenforced {
    enum key key;
    bool (*applies)(const struct rule *rule);
    const char *problem;
} unenforced[] = {
    {KEY_TLS_TERMINATE, is_set, "is not enforced by this release; remove the key"},
    {KEY_CREDENTIAL_FILES, is_mask,
     "has mode \"mask\", which is not enforced by this release; write \"deny\""},
    {KEY_CREDENTIAL_ENV_VARS, is_mask,
     "has mode \"mask\", which is not enforced by this release; write \"deny\""},
};

const char *rule_unenforced(const struct rule *rule)
{
    for (size_t i = 0; rule->value && i < COUNT(unenforced); i++)
        if (unenforced[i].key == rule->key && unenforced[i].applies(rule))
            return unenforced[i].problem;
    return NULL;
}
