#include "managed/rules.h"

#include "agent/lib/text.h"
#include "managed/value.h"

#define JOINED_MAX 5

int rules_add(struct rules *rules, const struct rule *rule)
{
    rules->items = grow(rules->items, rules->count, sizeof(*rule));
    rules->items[rules->count++] = *rule;
    json_incref(rule->value);
    json_incref(rule->written);
    json_incref(rule->source);
    json_incref(rule->profile);
    return 0;
}

void rules_clear(struct rules *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        json_decref(rules->items[i].value);
        json_decref(rules->items[i].written);
        json_decref(rules->items[i].source);
        json_decref(rules->items[i].profile);
    }
    free(rules->items);
    json_decref(rules->faults);
    json_decref(rules->idle);
    *rules = (struct rules){0};
}

static bool entry_is_sound(const struct key_form *form, json_t *value);

static bool field_is_sound(const struct key_form *form, json_t *value)
{
    size_t index;
    json_t *entry;

    if (!value)
        return !form->required;
    if (!form->list)
        return entry_is_sound(form, value);
    json_array_foreach (value, index, entry)
        if (!entry_is_sound(form, entry))
            return false;
    return json_is_array(value);
}

static bool entry_is_sound(const struct key_form *form, json_t *value)
{
    if (value_problem(form, value))
        return false;

    size_t known = 0;
    for (const struct key_form *field = form->fields; field && field->name; field++) {
        known += json_object_get(value, field->name) != NULL;
        if (!field_is_sound(field, json_object_get(value, field->name)))
            return false;
    }
    return known == json_object_size(value);
}

bool rule_is_sound(const struct rule *rule)
{
    return (unsigned)rule->key < KEY_COUNT && (unsigned)rule->origin < KEY_COUNT &&
           key_table[rule->key].access != ACCESS_FEEDS &&
           (!rule->written || json_is_string(rule->written)) &&
           (rule->value ? entry_is_sound(&key_table[rule->key].form, rule->value)
                        : key_is_closed_when_empty(rule->key));
}

char *rule_label(const struct rule *rule)
{
    const char *text = json_is_object(rule->value) ? value_credential(rule->value)
                       : rule->written             ? json_string_value(rule->written)
                                                   : json_string_value(rule->value);

    if (!text || key_table[rule->key].form.type == TYPE_PROXY)
        return copy_text(key_name(rule->origin));
    return text_format("%s \"%s\"", key_name(rule->origin), text);
}

json_t *rules_note_text(const json_t *note)
{
    return json_sprintf("%s:%d: %s", json_string_value(json_object_get(note, "source")),
                        (int)json_integer_value(json_object_get(note, "line")),
                        json_string_value(json_object_get(note, "reason")));
}

char *rules_join(const json_t *texts)
{
    size_t count = json_array_size(texts);
    char *line = copy_text("");

    for (size_t i = 0; i < count && i <= JOINED_MAX; i++) {
        CLEANUP(freep) char *before = line;

        line = i == JOINED_MAX ? text_format("%s | and %zu more", before, count - i)
                               : text_format("%s%s%s", before, i > 0 ? " | " : "",
                                             json_string_value(json_array_get(texts, i)));
    }
    return line;
}
