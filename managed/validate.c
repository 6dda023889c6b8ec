/* rules_read(): the walk over a file's tree. It goes on after a mistake, so that each is named. */
#include "agent/lib/text.h"
#include "managed/foreign.h"
#include "managed/lost_deny.h"
#include "managed/meaning.h"
#include "managed/names.h"
#include "managed/pattern.h"
#include "managed/permission.h"
#include "managed/rules.h"
#include "managed/value.h"

#define NOTES_MAX 100
#define MEMBERS_MAX 1000

struct walk {
    struct rules *rules;
    enum rules_dialect dialect;
    json_t *profile;
    const char *key; /* the dotted name that notes are about */
    bool restricts;  /* a mistake here may have cost a restriction */
    size_t entries;
};

static void read_group(struct walk *walk, const char *group, const struct node *node);
static json_t *read_entry(struct walk *walk, const struct key_form *form, const struct node *node);

/* `fault` makes the file invalid. Gives NULL, for the callers that give a value. */
static PRINTF_LIKE(4) json_t *note(struct walk *walk, const struct node *node, bool fault,
                                   const char *format, ...)
{
    json_t **notes = fault ? &walk->rules->faults : &walk->rules->idle;
    CLEANUP(freep) char *reason = NULL;
    va_list arguments;

    if (json_array_size(*notes) >= NOTES_MAX)
        return NULL;
    va_start(arguments, format);
    reason = text_format_list(format, arguments);
    va_end(arguments);
    if (!*notes)
        *notes = json_array();

    json_t *item = json_pack("{so sO si so}", "key", node_text(walk->key), "source", node->source,
                             "line", (int)node->line, "reason", node_text(reason));
    json_array_append_new(*notes, must(item));
    return NULL;
}

static bool is_fault(const struct walk *walk)
{
    return walk->dialect != RULES_UNTRUSTED || walk->restricts;
}

/* In a managed file an unknown key is a fault anyway. */
static bool loses_deny(const struct walk *walk, const char *group, const struct node *node)
{
    return walk->dialect == RULES_UNTRUSTED && lost_deny_is_possible(group, node);
}

static json_t *complain(struct walk *walk, const struct key_form *form, const struct node *node,
                        const char *problem)
{
    const char *text = form->type == TYPE_PROXY ? NULL : json_string_value(node->value);

    CLEANUP(freep) char *choices = form->choices ? key_list_choices(form) : NULL;

    if (choices)
        return note(walk, node, is_fault(walk), "%s %s; write %s", form->name, problem, choices);
    if (text)
        return note(walk, node, is_fault(walk), "%s: \"%.200s\" %s", form->name, text, problem);
    return note(walk, node, is_fault(walk), "%s%s %s", form->list ? "an entry of " : "", form->name,
                problem);
}

/* `meant` may be NULL. */
static void note_unknown(struct walk *walk, const struct node *node, bool fault, const char *kind,
                         const char *group, const char *meant)
{
    CLEANUP(freep)
    char *advice = meant ? text_format("did you mean \"%s\"%s?", meant,
                                       strchr(meant, '.') ? ", as nested groups" : "")
                         : copy_text("paddock.conf(5) lists the keys");

    note(walk, node, fault, "unknown %s \"%.200s\"%s%s; %s", kind, node->name, *group ? " in " : "",
         group, advice);
}

static void note_inert(struct walk *walk, const struct node *node, const struct foreign_key *key)
{
    if (walk->dialect != RULES_UNTRUSTED)
        note(walk, node, false, "%s has no meaning in Paddock: %s", key->name, key->meaning);
}

static bool is_skipped(const struct node *node)
{
    return json_is_null(node->value) || (node->name && names_is_comment(node->name));
}

/* JSON parsers keep the last of two members with one name, and the first may have held a deny. */
static bool is_repeated(struct walk *walk, const struct node *parent, const struct node *node)
{
    const struct node *first = node_child(parent, node->name);

    if (first != node)
        note(walk, node, true, "\"%s\" is also on line %u; keep one of them, or join their lists",
             node->name, first->line);
    return first != node;
}

static bool has_room(struct walk *walk, const struct node *node)
{
    if (++walk->entries == RULES_ENTRIES_MAX + 1)
        note(walk, node, true, "the file has more than 10,000 list entries; use fewer, with globs");
    return walk->entries <= RULES_ENTRIES_MAX;
}

/* Each name is compared with every key and with its neighbours, so their number is bounded. */
static bool is_crowded(struct walk *walk, const struct node *node)
{
    size_t count = 0;

    for (const struct node *child = node->first; child; child = child->next)
        count++;
    if (count > MEMBERS_MAX)
        note(walk, node, true, "a group has more than 1,000 keys; remove the unknown ones");
    return count > MEMBERS_MAX;
}

static bool is_list(struct walk *walk, const char *name, const struct node *node)
{
    if (!json_is_array(node->value))
        note(walk, node, is_fault(walk), "%s is not a list; write its entries within [ ]%s", name,
             walk->dialect == RULES_CONF ? ", or within ( ) if they are groups" : "");
    return json_is_array(node->value);
}

static json_t *read_field(struct walk *walk, const struct key_form *form, const struct node *node)
{
    if (!form->list)
        return read_entry(walk, form, node);
    if (form->or_one && !json_is_array(node->value)) {
        json_t *entry = has_room(walk, node) ? read_entry(walk, form, node) : NULL;

        return entry ? json_pack("[o]", entry) : NULL;
    }
    if (form->or_one && !node->first)
        return note(walk, node, is_fault(walk),
                    "%s is an empty list, which matches nothing; add to it or remove the rule",
                    form->name);
    if (!is_list(walk, form->name, node))
        return NULL;

    json_auto_t *list = json_array();
    for (const struct node *child = node->first; child; child = child->next) {
        json_t *entry = has_room(walk, child) ? read_entry(walk, form, child) : NULL;

        if (!entry)
            return NULL;
        json_array_append_new(list, entry);
    }
    return json_incref(list);
}

static const struct key_form *nearest_field(const struct key_form *fields, const char *name)
{
    const struct key_form *best = fields;

    for (const struct key_form *field = fields; field->name; field++)
        if (names_distance(field->name, name) < names_distance(best->name, name))
            best = field;
    return best;
}

/* The fields that the form knows. Other members are the caller's concern. */
static json_t *read_fields(struct walk *walk, const char *name, const struct key_form *fields,
                           const struct node *node)
{
    json_auto_t *record = json_object();

    for (const struct key_form *field = fields; field->name; field++) {
        const struct node *child = node_child(node, field->name);

        if ((!child || is_skipped(child)) && field->required)
            return note(walk, node, is_fault(walk), "an entry of %s has no \"%s\"; add it", name,
                        field->name);
        if (!child || is_skipped(child))
            continue;

        json_t *value = read_field(walk, field, child);
        if (!value)
            return NULL;
        json_object_set_new(record, field->name, value);
    }
    return json_incref(record);
}

static json_t *read_record(struct walk *walk, const struct key_form *form, const struct node *node)
{
    if (is_crowded(walk, node))
        return NULL;
    for (const struct node *child = node->first; child; child = child->next) {
        const char *nearest = nearest_field(form->fields, child->name)->name;
        CLEANUP(freep) char *dotted = text_format("%s.%s", form->name, child->name);

        if (streq(nearest, child->name) && is_repeated(walk, node, child))
            return NULL;
        if (foreign_find(dotted))
            note_inert(walk, child, foreign_find(dotted));
        else if (!streq(nearest, child->name) && !is_skipped(child))
            note_unknown(walk, child,
                         walk->dialect != RULES_UNTRUSTED || loses_deny(walk, form->name, child),
                         "field", form->name,
                         names_are_close(child->name, names_distance(nearest, child->name))
                             ? nearest
                             : NULL);
    }
    return read_fields(walk, form->name, form->fields, node);
}

static json_t *read_entry(struct walk *walk, const struct key_form *form, const struct node *node)
{
    const char *problem = value_problem(form, node->value);

    if (form->or_text && json_is_string(node->value)) {
        json_t *first = read_field(walk, form->fields, node);

        return first ? json_pack("{so}", form->fields->name, first) : NULL;
    }
    if (problem)
        return complain(walk, form, node, problem);
    if (form->fields)
        return read_record(walk, form, node);
    return must(value_canonical(form->type, node->value));
}

static void add_rule(struct walk *walk, const struct node *node, struct rule rule)
{
    const char *text = json_string_value(rule.value);

    /* `check` tells of this in a managed file. */
    if (walk->dialect == RULES_UNTRUSTED && text && strstr(text, "\xc2\xa0"))
        note(walk, node, false,
             "%s: \"%.200s\" has a no-break space, which matches no plain one; type it again",
             walk->key, text);
    rule.source = node->source;
    rule.line = node->line;
    rule.profile = walk->profile;
    rules_add(walk->rules, &rule);
}

static void read_permission(struct walk *walk, enum key list, const struct node *node)
{
    const struct key_form *form = &key_table[list].form;
    const char *text = json_string_value(node->value);
    CLEANUP(freep) char *fed = NULL;
    enum key key = KEY_COUNT;
    int r = permission_feed(list, text, &key, &fed);

    if (r < 0) {
        complain(walk, form, node, "is incomplete; write it like Read(.env) or Bash(git push *)");
    } else if (key != KEY_COUNT) {
        json_auto_t *raw = must(json_string(fed));
        const char *problem = value_problem(&key_table[key].form, raw);

        if (!problem && meaning_problem(key, raw)) {
            note(walk, node, false, "%s: \"%.200s\" adds no host: it %s", form->name, text,
                 meaning_problem(key, raw));
            return;
        }
        json_auto_t *value = problem ? complain(walk, form, node, problem)
                                     : must(value_canonical(key_table[key].form.type, raw));

        if (value && walk->dialect == RULES_UNTRUSTED && key_table[key].form.type == TYPE_PATH &&
            pattern_looks_negated(fed))
            note(walk, node, false, "%s: \"%.200s\" makes no exception to the other rules",
                 form->name, text);
        if (value)
            add_rule(walk, node, (struct rule){key, list, value, node->value});
    } else if (list != KEY_PERMISSIONS_ALLOW) {
        note(walk, node, false,
             "%s: \"%.200s\" does nothing in the sandbox; it is left to the agent's own tool",
             form->name, text);
    }
}

static bool check_unlock(struct walk *walk, enum key unlock, const struct node *node)
{
    const char *name = json_string_value(node->value);
    enum key key = key_find(name), nearest = KEY_ALLOWED_DOMAINS;

    if (streq(name, "*") || (key != KEY_COUNT && key_can_unlock(key, unlock)))
        return true;
    if (key != KEY_COUNT) {
        complain(walk, &key_table[unlock].form, node,
                 key_table[key].access == ACCESS_FEEDS
                     ? "cannot be unlocked; name the key that it feeds"
                 : key_table[key].access == ACCESS_DOMAINS
                     ? "is unlocked with sandbox.network.allowedDomains; name that"
                     : "cannot be unlocked for this scope; remove the entry");
        return false;
    }
    for (key = 0; key < KEY_COUNT; key++)
        if (key_can_unlock(key, unlock) && !strcasestr(key_name(nearest), name) &&
            (strcasestr(key_name(key), name) ||
             names_distance(key_name(key), name) < names_distance(key_name(nearest), name)))
            nearest = key;
    note(walk, node, is_fault(walk), "%s: unknown key \"%.200s\"; did you mean \"%s\"?",
         key_name(unlock), name, key_name(nearest));
    return false;
}

/* What a key asks of an entry beyond its type. */
static bool check_meaning(struct walk *walk, enum key key, const struct node *node, json_t *value)
{
    const struct key_form *form = &key_table[key].form;
    const char *problem = meaning_problem(key, value), *remark = meaning_remark(value);

    if (form->type == TYPE_KEY)
        return check_unlock(walk, key, node);
    if (remark)
        note(walk, node, false, "%s %s", form->name, remark);
    if (problem)
        complain(walk, form, node, problem);
    return !problem;
}

static void read_rule(struct walk *walk, enum key key, const struct node *node)
{
    const struct key_form *form = &key_table[key].form;
    bool restricts = walk->restricts;
    const struct node *mode = node_child(node, "mode");

    /* A masked credential only widens, so a mistake in one costs no restriction. */
    if (mode && json_is_string(mode->value) && streq(json_string_value(mode->value), "mask"))
        walk->restricts = false;

    json_auto_t *value = read_entry(walk, form, node);
    enum key fed = key == KEY_ADDITIONAL_DIRECTORIES ? KEY_ALLOW_WRITE : key;
    if (value && form->type == TYPE_PERMISSION)
        read_permission(walk, key, node);
    else if (value && check_meaning(walk, key, node, value))
        add_rule(walk, node, (struct rule){fed, key, value});
    walk->restricts = restricts;
}

/* A member of a JSON map, as the record that libconfig files write for it. */
static void read_pair(struct walk *walk, enum key key, const struct node *member)
{
    const struct key_form *fields = key_table[key].form.fields;
    json_auto_t *name = must(json_string(member->name));
    struct node name_node = {NULL, name, member->source, member->line};
    json_auto_t *first = read_field(walk, &fields[0], &name_node);
    json_auto_t *second = first ? read_field(walk, &fields[1], member) : NULL;
    json_auto_t *record =
        second ? must(json_pack("{sO sO}", fields[0].name, first, fields[1].name, second)) : NULL;

    if (record && check_meaning(walk, key, member, record))
        add_rule(walk, member, (struct rule){key, key, record});
}

static bool can_restrict(enum key key)
{
    return key_table[key].access != ACCESS_MANAGED && key_table[key].widens != WIDENS_IF_SET;
}

static void feed_foreign(void *data, enum key key, const struct node *node)
{
    struct walk *walk = data;

    walk->restricts = can_restrict(key);
    if (has_room(walk, node))
        read_rule(walk, key, node);
}

static void warn_of_foreign(void *data, const struct node *node, const char *text)
{
    struct walk *walk = data;

    note(walk, node, false, "%s %s", walk->key, text);
}

static void fail_foreign(void *data, const struct node *node, const char *text, bool restricts)
{
    struct walk *walk = data;

    note(walk, node, walk->dialect != RULES_UNTRUSTED || (restricts && !lost_deny_is_empty(node)),
         "%s %s", walk->key, text);
}

static void read_key(struct walk *walk, enum key key, const struct node *node)
{
    const struct key_info *info = &key_table[key];
    bool is_map = key_is_list(key) && !info->form.list;
    bool has_pairs = is_map && json_is_object(node->value);

    walk->restricts = can_restrict(key);
    if (!key_is_list(key)) {
        read_rule(walk, key, node);
        return;
    }
    if (!has_pairs && !is_list(walk, info->form.name, node))
        return;
    if (!node->first && info->access != ACCESS_FEEDS &&
        (walk->dialect != RULES_UNTRUSTED || key_is_closed_when_empty(key)))
        add_rule(walk, node, (struct rule){key, key});
    for (const struct node *child = node->first; child; child = child->next) {
        if (is_skipped(child) || !has_room(walk, child))
            continue;
        if (has_pairs)
            read_pair(walk, key, child);
        else if (!foreign_read_literal(key, child,
                                       &(struct foreign_sink){feed_foreign, .data = walk}))
            read_rule(walk, key, child);
    }
}

static void read_profiles(struct walk *walk, const struct node *node)
{
    if (walk->dialect == RULES_UNTRUSTED) {
        note(walk, node, loses_deny(walk, "", node), "only the managed policy can have profiles");
        return;
    }
    if (!is_list(walk, "profiles", node))
        return;
    for (const struct node *child = node->first; child; child = child->next) {
        walk->key = "profiles";

        json_auto_t *profile =
            json_is_object(child->value)
                ? read_fields(walk, "profiles", key_profile_fields, child)
                : note(walk, child, true, "a profile is not a group; write its keys within { }");
        if (!profile)
            continue;
        if (json_array_size(json_object_get(profile, "accounts")) == 0 &&
            json_array_size(json_object_get(profile, "groups")) == 0)
            note(walk, child, false, "the profile applies to nobody; give it accounts or groups");
        walk->profile = profile;
        read_group(walk, "", child);
        walk->profile = NULL;
    }
}

static void read_unknown(struct walk *walk, const char *group, const struct node *node)
{
    bool close = false, in_profile = walk->profile && !*group;
    bool shared =
        walk->dialect != RULES_CONF && !in_profile && (!*group || streq(group, "permissions"));
    CLEANUP(freep) char *nearest = names_nearest(group, node->name, &close);
    const char *field = nearest_field(key_profile_fields, node->name)->name;

    if (loses_deny(walk, group, node)) {
        note(walk, node, true,
             "unknown key \"%.200s\"%s%s may hold a deny, which would be lost; %s%s%s", node->name,
             *group ? " in " : "", group,
             close ? "did you mean \"" : "use denyRead, denyWrite, deniedDomains or ",
             close ? nearest : "permissions.deny", close ? "\"?" : "");
        return;
    }
    if (shared && !close)
        return;
    if (in_profile && names_distance(field, node->name) > 2)
        in_profile = false;
    note_unknown(walk, node, walk->dialect != RULES_UNTRUSTED, "key", group,
                 in_profile ? field
                 : close    ? nearest
                            : NULL);
}

static void read_member(struct walk *walk, const char *group, const struct node *parent,
                        const struct node *node)
{
    bool plain = !strchr(node->name, '.');
    bool is_group = plain && names_is_group(walk->key);
    bool is_profiles = streq(walk->key, "profiles") && !walk->profile;
    bool is_field =
        walk->profile && streq(nearest_field(key_profile_fields, walk->key)->name, walk->key);
    enum key key = plain ? key_find(walk->key) : KEY_COUNT;
    const struct foreign_key *foreign = plain ? foreign_find(walk->key) : NULL;
    const struct foreign_sink sink = {feed_foreign, warn_of_foreign, fail_foreign, walk};
    bool known =
        key != KEY_COUNT || is_group || is_profiles || is_field || (foreign && foreign->read);

    if ((known && is_repeated(walk, parent, node)) || is_skipped(node) || is_field)
        return;
    if (key == KEY_PARENT_PROXY && json_is_object(node->value))
        foreign_read_proxy(node, &sink);
    else if (key != KEY_COUNT)
        read_key(walk, key, node);
    else if (is_profiles)
        read_profiles(walk, node);
    else if (is_group && json_is_object(node->value))
        read_group(walk, walk->key, node);
    else if (is_group)
        note(walk, node, true, "%s is not a group; write its keys within { }", walk->key);
    else if (foreign && foreign->read)
        foreign->read(foreign, node, &sink);
    else if (!foreign || loses_deny(walk, group, node))
        read_unknown(walk, group, node);
    else
        note_inert(walk, node, foreign);
}

static void read_group(struct walk *walk, const char *group, const struct node *node)
{
    if (is_crowded(walk, node))
        return;
    for (const struct node *child = node->first; child; child = child->next) {
        char dotted[256];

        snprintf(dotted, sizeof(dotted), "%s%s%s", group, *group ? "." : "", child->name);
        walk->key = dotted;
        read_member(walk, group, node, child);
        walk->key = group;
    }
}

int rules_read(struct rules *rules, const struct node *root, enum rules_dialect dialect)
{
    struct walk walk = {rules, dialect, .key = ""};

    read_group(&walk, "", root);
    return 0;
}
