#include "managed/report.h"

#include "agent/lib/member.h"
#include "agent/lib/text.h"
#include "managed/digest.h"
#include "managed/value.h"

json_t *report_shown(const struct rule *rule)
{
    return key_table[rule->key].form.type == TYPE_PERMISSION && rule->written ? rule->written
                                                                              : rule->value;
}

static void add_pair(json_t *map, const struct key_form *fields, const json_t *record)
{
    const char *name = json_string_value(json_object_get(record, fields[0].name));
    json_t *value = json_object_get(record, fields[1].name), *held = json_object_get(map, name);

    if (!held)
        json_object_set_new(map, name, json_copy(value));
    else if (json_is_array(held))
        json_array_extend(held, value);
}

/* False for a value that is not UTF-8, as the folder of `paddock run` may be. */
static bool add_value(json_t *values, json_t *seen, const struct rule *rule)
{
    const struct key_form *form = &key_table[rule->key].form;
    json_t *value = report_shown(rule);

    if (!key_is_list(rule->key))
        return json_object_set(values, form->name, value) == 0;

    CLEANUP(freep) char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    if (!text)
        return false;

    CLEANUP(freep) char *identity = text_format("%d %s", rule->key, text);
    if (json_object_get(seen, identity))
        return true;
    json_object_set(seen, identity, json_true());
    if (form->list)
        json_array_append(report_member(values, form->name, json_array), value);
    else
        add_pair(report_member(values, form->name, json_object), form->fields, value);
    return true;
}

/* Each variable is like a key of its own: the last file wins, and a profile beats every file. */
static void settle_environment(json_t *variables, const struct rules *managed)
{
    for (int profiles = 0; variables && profiles < 2; profiles++)
        for (const struct rule *rule = managed->items; rule < managed->items + managed->count;
             rule++)
            if (rule->key == KEY_ENVIRONMENT && (rule->profile != NULL) == profiles)
                json_object_set(variables, member_text(rule->value, "name"),
                                json_object_get(rule->value, "value"));
}

json_t *report_values(const struct merge *merge)
{
    json_auto_t *values = json_object(), *seen = json_object();

    for (enum key key = 0; key < KEY_COUNT; key++)
        if (key_is_list(key) && !key_table[key].added)
            json_object_set_new(values, key_name(key),
                                key_table[key].form.list ? json_array() : json_object());
    for (enum scope scope = 0; scope <= SCOPE_DEFAULT; scope++)
        for (size_t i = 0; i < merge->kept[scope].count; i++)
            if (!add_value(values, seen, &merge->kept[scope].items[i]))
                return NULL;
    settle_environment(json_object_get(values, key_name(KEY_ENVIRONMENT)),
                       &merge->kept[SCOPE_MANAGED]);
    return json_incref(values);
}

json_t *report_member(json_t *object, const char *name, json_t *(*make)(void))
{
    if (!json_object_get(object, name))
        json_object_set_new(object, name, make());
    return json_object_get(object, name);
}

static void set_nested(json_t *object, const char *dotted, json_t *value)
{
    for (const char *dot; (dot = strchr(dotted, '.')); dotted = dot + 1) {
        char group[32];

        snprintf(group, sizeof(group), "%.*s", (int)(dot - dotted), dotted);
        object = report_member(object, group, json_object);
    }
    json_object_set_new(object, dotted, value);
}

/* A list as an object of its entries, whose order then makes no difference to the digest. */
static json_t *as_set(const json_t *list)
{
    json_t *set = json_object();

    for (size_t i = 0; i < json_array_size(list); i++) {
        CLEANUP(freep) char *text = json_dumps(json_array_get(list, i), JSON_ENCODE_ANY);

        json_object_set(set, text, json_true());
    }
    return set;
}

static int add_settings(json_t *report, const json_t *values)
{
    json_auto_t *canonical = json_object();
    char digest[DIGEST_SIZE];

    for (enum key key = 0; key < KEY_COUNT; key++) {
        json_t *value = json_object_get(values, key_name(key));
        json_auto_t *shown = value_redacted(key_table[key].form.type, value);
        bool is_set = json_is_array(value) && key != KEY_WORKSPACES;

        /* These only ever feed other lists. */
        if (!value || key_table[key].access == ACCESS_FEEDS)
            continue;
        set_nested(report_member(report, "settings", json_object), key_name(key),
                   json_incref(shown));
        json_object_set_new(canonical, key_name(key), is_set ? as_set(shown) : json_incref(shown));
    }
    if (digest_json(canonical, digest) < 0)
        return -1;
    return json_object_set_new(report, "digest", json_string(digest));
}

static void add_source(json_t *sources, const struct rule *rule, enum scope scope)
{
    json_t *value = value_redacted(key_table[rule->key].form.type, report_shown(rule));

    json_array_append_new(report_member(sources, key_name(rule->key), json_array),
                          json_pack("{so ss sO si sO* sO*}", "value", value, "scope",
                                    scope_name(scope), "source", rule->source, "line",
                                    (int)rule->line, "written", rule->written, "profile",
                                    json_object_get(rule->profile, "name")));
}

json_t *report_new(const struct merge *merge, const json_t *values)
{
    json_auto_t *report =
        json_pack("{s{} s{} sO s[]}", "settings", "sources", "ignored", merge->ignored, "weakened");
    bool weakened[KEY_COUNT] = {false};

    if (add_settings(report, values) < 0)
        return NULL;
    for (enum scope scope = 0; scope <= SCOPE_DEFAULT; scope++) {
        for (size_t i = 0; i < merge->kept[scope].count; i++) {
            const struct rule *rule = &merge->kept[scope].items[i];

            if (!streq(json_string_value(rule->source), "default"))
                add_source(json_object_get(report, "sources"), rule, scope);
            weakened[rule->key] |=
                key_table[rule->key].weakens && value_widens(rule->key, rule->value);
        }
    }
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (weakened[key])
            json_array_append_new(json_object_get(report, "weakened"), json_string(key_name(key)));
    return json_incref(report);
}
