#include "managed/shipped.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/path.h"
#include "managed/pattern.h"
#include "managed/value.h"

const struct shipped_credential shipped_credentials[] = {
    {"~/.ssh", true},
    {"~/.gnupg", true},
    {"~/.aws", true},
    {"~/.azure", true},
    {"~/.config/gcloud", true},
    {"~/.kube", true},
    {"~/.docker/config.json"},
    {"~/.config/gh", true},
    {"~/.git-credentials"},
    {"~/.config/git/credentials"},
    {"~/.netrc"},
    {"~/.npmrc"},
    {"~/.pypirc"},
    {"~/.cargo/credentials"},
    {"~/.cargo/credentials.toml"},
    {"~/.pgpass"},
    {"~/.cache/huggingface/token"},
    {"~/.vault-token"},
    {"~/.terraform.d/credentials.tfrc.json"},
    {NULL},
};

/* Of this release's policy.conf and of earlier ones. */
static const char *const caches[] = {
    "~/.npm",
    "~/.cache",
    "~/go/pkg",
    "~/.cargo/registry",
    "~/.cargo/git",
    "~/.m2/repository",
    "~/.m2/wrapper",
    "~/.gradle",
    "~/.local/share/pnpm/store",
    "~/.local/share/uv",
    "~/.yarn/berry",
    "~/.ansible/tmp",
    "~/.config/chromium-headless",
    "~/.cache/pip",
    "~/.cache/go-build",
};

bool shipped_is_cache(const struct rule *rule)
{
    for (size_t i = 0;
         rule->is_base && rule->key == KEY_ALLOW_WRITE && rule->value && i < COUNT(caches); i++)
        if (streq(json_string_value(rule->value), caches[i]))
            return true;
    return false;
}

bool shipped_holds_cache(const char *home, const char *path)
{
    for (size_t i = 0; path_is_within(path, home) && i < COUNT(caches); i++)
        if (path_is_within(path + strlen(home), caches[i] + 1))
            return true;
    return false;
}

static bool is_shipped_file(const char *path)
{
    for (const struct shipped_credential *item = shipped_credentials; item->path; item++)
        if (streq(item->path, path))
            return !item->is_folder;
    return false;
}

void shipped_mark(struct rules *rules, const char *source)
{
    for (size_t i = 0; i < rules->count; i++) {
        struct rule *rule = &rules->items[i];

        rule->is_base = !rule->profile && streq(json_string_value(rule->source), source);
        rule->gives_way = rule->is_base && rule->key == KEY_CREDENTIAL_FILES && rule->value &&
                          !value_widens(rule->key, rule->value) &&
                          is_shipped_file(value_credential(rule->value));
    }
}

bool shipped_is_replaced(const struct rule *deny, const struct rule *mask, const char *home)
{
    if (!deny->gives_way || mask->is_base || mask->key != KEY_CREDENTIAL_FILES ||
        !value_widens(mask->key, mask->value) || pattern_is_relative(value_credential(mask->value)))
        return false;

    json_auto_t *paths = json_array();
    if (pattern_resolve(value_credential(deny->value), home, "/", paths) < 0 ||
        pattern_resolve(value_credential(mask->value), home, "/", paths) < 0)
        return false;
    for (size_t i = 1; i < json_array_size(paths); i++)
        if (json_equal(json_array_get(paths, 0), json_array_get(paths, i)))
            return true;
    return false;
}
