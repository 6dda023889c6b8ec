#include "agent/lib/cleanup.h"
#include "managed/foreign.h"
#include "managed/reference/reference.h"
#include "managed/report.h"

#define COMMENT_NAMES "^(_comment|//|\\$comment$|\\$schema$)"

#define WITH_UNIT(minimum, unit) \
    ("{\"type\":[\"integer\",\"string\"],\"minimum\":" #minimum ",\"pattern\":\"^[0-9]+ ?" unit \
     "$\"}")

/* Types that are not here are texts. */
static const char *const scalars[TYPE_VIOLATIONS + 1] = {
    [TYPE_BOOL] = "{\"type\":\"boolean\"}",
    [TYPE_NUMBER] = "{\"type\":\"integer\",\"minimum\":0,\"maximum\":32}",
    [TYPE_PORT] = "{\"type\":\"integer\",\"minimum\":1,\"maximum\":65535}",
    [TYPE_SECONDS] = WITH_UNIT(0, "([smhdSMHD]|min)?"),
    [TYPE_SIZE] = WITH_UNIT(1048576, "([kmgtKMGT]i?)?[bB]?"),
    [TYPE_PERCENT] = "{\"type\":\"string\",\"pattern\":\"^[0-9]+ ?%$\"}",
    [TYPE_TASKS] = "{\"type\":\"integer\",\"minimum\":16,\"maximum\":4194304}",
    [TYPE_COUNT] = "{\"type\":\"integer\",\"minimum\":0,\"maximum\":4096}",
    [TYPE_FILE] = "{\"type\":\"string\",\"pattern\":\"^/\"}",
    [TYPE_DEVICE] = "{\"type\":\"string\",\"pattern\":\"^/dev/\"}",
    [TYPE_PROXY] = "{\"type\":\"string\",\"pattern\":\"^(http|socks5h?)://\"}",
    [TYPE_QUESTION] =
        "{\"type\":\"string\",\"pattern\":\"^((connect|request|push) .|(read|write) ~?/)\"}",
    [TYPE_VARIABLE] = "{\"type\":\"string\",\"pattern\":\"^[A-Za-z_][A-Za-z0-9_]*$\"}",
};

static json_t *form_schema(const struct key_form *form);

/* A null value is the same as none. */
static json_t *or_null(json_t *schema)
{
    return json_pack("{s[o{ss}]}", "anyOf", schema, "type", "null");
}

/* Only Paddock's own groups are closed: other tools' keys stand in the others. */
static json_t *group_schema(bool closed)
{
    json_t *schema = json_pack("{s[ss] s{}}", "type", "object", "null", "properties");

    if (closed)
        json_object_update_new(schema, json_pack("{s{sb} sb}", "patternProperties", COMMENT_NAMES,
                                                 true, "additionalProperties", false));
    return schema;
}

static json_t *record_schema(const struct key_form *fields)
{
    json_t *schema = group_schema(true);

    for (const struct key_form *field = fields; field->name; field++) {
        json_t *value = form_schema(field);

        json_object_set_new(json_object_get(schema, "properties"), field->name,
                            field->required ? value : or_null(value));
        if (field->required)
            json_array_append_new(report_member(schema, "required", json_array),
                                  json_string(field->name));
    }
    return schema;
}

static json_t *choices_schema(const struct key_form *form)
{
    json_t *choices = json_array();

    for (const char *const *choice = form->choices; choice && *choice; choice++)
        json_array_append_new(choices, json_string(*choice));
    for (enum key key = 0; form->type == TYPE_KEY && key <= KEY_COUNT; key++)
        if (key == KEY_COUNT || key_can_unlock(key, key_find(form->name)))
            json_array_append_new(choices, json_string(key == KEY_COUNT ? "*" : key_name(key)));
    return json_pack("{so}", "enum", choices);
}

static json_t *entry_schema(const struct key_form *form)
{
    if (form->or_text)
        return json_pack("{s[o{ss}]}", "anyOf", record_schema(form->fields), "type", "string");
    if (form->type == TYPE_RECORD)
        return record_schema(form->fields);
    if (form->fields)
        return json_pack("{s[ss] so so}", "type", "object", "array", "additionalProperties",
                         form_schema(&form->fields[1]), "items", record_schema(form->fields));
    if (form->type == TYPE_PATH && form->list)
        return json_pack("{s[ss] s[ss]}", "type", "string", "object", "required", "path",
                         "literal");
    if (form->choices || form->type == TYPE_KEY)
        return choices_schema(form);
    if (scalars[form->type])
        return json_loads(scalars[form->type], 0, NULL);
    return json_pack("{ss}", "type", "string");
}

static json_t *form_schema(const struct key_form *form)
{
    if (form->or_one)
        return json_pack("{s[o{ss so}]}", "anyOf", entry_schema(form), "type", "array", "items",
                         entry_schema(form));
    return form->list ? json_pack("{ss so}", "type", "array", "items", entry_schema(form))
                      : entry_schema(form);
}

static int add_property(json_t *schema, const char *dotted, json_t *property)
{
    const char *name = dotted;

    for (const char *dot; (dot = strchr(name, '.')); name = dot + 1) {
        json_t *properties = json_object_get(schema, "properties");
        char group[32];

        snprintf(group, sizeof(group), "%.*s", (int)(dot - name), name);
        if (!json_object_get(properties, group))
            json_object_set_new(properties, group, group_schema(!streq(group, "permissions")));
        schema = json_object_get(properties, group);
        if (json_object_get(schema, "anyOf"))
            schema = json_array_get(json_object_get(schema, "anyOf"), 0);
    }
    return json_object_set_new(json_object_get(schema, "properties"), name, property);
}

static json_t *key_schema(const struct key_info *info)
{
    json_t *schema = or_null(form_schema(&info->form));

    if (info == &key_table[KEY_PARENT_PROXY])
        json_array_append_new(json_object_get(schema, "anyOf"),
                              json_pack("{ss}", "type", "object"));
    json_object_set_new(schema, "description", json_string(info->help));
    if (info->fallback)
        json_object_set_new(schema, "default", json_loads(info->fallback, JSON_DECODE_ANY, NULL));
    return schema;
}

/* A profile has its own fields, and any key of the file but "profiles". */
static json_t *profiles_schema(json_t *properties)
{
    json_t *profile = record_schema(key_profile_fields), *unused;
    const char *name;

    json_object_foreach (properties, name, unused)
        json_object_set_new(json_object_get(profile, "properties"), name,
                            json_pack("{ss+}", "$ref", "#/properties/", name));
    return json_pack("{s[ss] so ss}", "type", "array", "null", "items", profile, "description",
                     "Settings that apply only to some accounts or groups.");
}

int reference_write_schema(void)
{
    json_auto_t *schema =
        json_pack("{ss ss ss s{}}", "$schema", "http://json-schema.org/draft-07/schema#", "title",
                  "Paddock policy", "type", "object", "properties");
    int r = 0;

    for (enum key key = 0; key < KEY_COUNT; key++)
        r |= add_property(schema, key_name(key), key_schema(&key_table[key]));
    for (const struct foreign_key *key = foreign_keys; key->name; key++)
        r |= add_property(schema, key->name, json_pack("{ss}", "description", key->meaning));
    r |= add_property(schema, "profiles", profiles_schema(json_object_get(schema, "properties")));
    return r < 0 || json_dumpf(schema, stdout, JSON_INDENT(2)) < 0 || putchar('\n') < 0 ? -1 : 0;
}
