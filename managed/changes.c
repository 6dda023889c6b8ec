#include "managed/changes.h"

#include "agent/lib/cleanup.h"
#include "managed/report.h"
#include "managed/value.h"

/*
 * A policy is laid out as {profile: {key: {value as JSON: value to show}}}, with "" for the keys
 * outside profiles, and a profile's accounts and groups as two more keys.
 */
static json_t *values_of(json_t *layout, const char *profile, const char *key)
{
    return report_member(report_member(layout, profile, json_object), key, json_object);
}

static int add_value(json_t *values, enum key_type type, json_t *value)
{
    CLEANUP(freep) char *text = json_dumps(value, JSON_ENCODE_ANY);

    return json_object_set_new(values, text, value_redacted(type, value));
}

static int add_all(json_t *values, enum key_type type, json_t *value)
{
    int r = value && !json_is_array(value) ? add_value(values, type, value) : 0;

    for (size_t i = 0; i < json_array_size(value); i++)
        r |= add_value(values, type, json_array_get(value, i));
    return r;
}

static int add_rule(json_t *layout, const struct rule *rule)
{
    const char *profile =
        rule->profile ? json_string_value(json_object_get(rule->profile, "name")) : "";
    json_t *values = values_of(layout, profile, key_name(rule->key));
    int r = 0;

    if (!key_is_list(rule->key))
        json_object_clear(values);
    if (rule->profile)
        r = add_all(values_of(layout, profile, "accounts"), TYPE_TEXT,
                    json_object_get(rule->profile, "accounts")) |
            add_all(values_of(layout, profile, "groups"), TYPE_TEXT,
                    json_object_get(rule->profile, "groups"));
    return r | add_all(values, key_table[rule->key].form.type, report_shown(rule));
}

json_t *changes_lay_out(const struct rules *rules)
{
    json_auto_t *layout = json_pack("{s{}}", "");
    int r = 0;

    for (size_t i = 0; i < rules->count; i++)
        r |= add_rule(layout, &rules->items[i]);
    for (enum key key = 0; key < KEY_COUNT; key++) {
        const char *fallback = key_table[key].fallback;
        json_auto_t *value = fallback ? json_loads(fallback, JSON_DECODE_ANY, NULL) : NULL;

        if (fallback && !json_object_get(json_object_get(layout, ""), key_name(key)))
            r |= add_all(values_of(layout, "", key_name(key)), TYPE_TEXT, value);
    }
    return r < 0 ? NULL : json_incref(layout);
}

static json_t *only_in(json_t *values, const json_t *others)
{
    json_auto_t *list = json_array();
    const char *text;
    json_t *value;

    json_object_foreach (values, text, value)
        if (!json_object_get(others, text) && json_array_append(list, value) < 0)
            return NULL;
    return json_incref(list);
}

static int compare(json_t *changes, const char *profile, json_t *before, json_t *after)
{
    json_auto_t *keys = json_object();
    const char *key;
    json_t *unused;
    int r = (before ? json_object_update(keys, before) : 0) |
            (after ? json_object_update(keys, after) : 0);

    json_object_foreach (keys, key, unused) {
        json_t *old = json_object_get(before, key), *new = json_object_get(after, key);
        json_auto_t *removed = only_in(old, new), *added = only_in(new, old);

        if (!removed || !added || json_array_size(removed) + json_array_size(added) > 0)
            r |= json_array_append_new(changes, json_pack("{ss ss* sO sO}", "key", key, "profile",
                                                          *profile ? profile : NULL, "removed",
                                                          removed, "added", added));
    }
    return r;
}

json_t *changes_since(json_t *old, const struct rules *after)
{
    json_auto_t *new = changes_lay_out(after);
    json_auto_t *profiles = json_copy(old), *changes = json_array();
    const char *profile;
    json_t *unused;
    int r = json_object_update(profiles, new);

    json_object_foreach (profiles, profile, unused)
        r |=
            compare(changes, profile, json_object_get(old, profile), json_object_get(new, profile));
    return r < 0 ? NULL : json_incref(changes);
}

json_t *changes_between(const struct rules *before, const struct rules *after)
{
    json_auto_t *old = changes_lay_out(before);

    return changes_since(old, after);
}
