#include "agent/cli/audit/ocsf_draft.h"

#include "agent/lib/reader/reader.h"
#include "agent/lib/text.h"

#include <arpa/inet.h>
#include <ctype.h>

#define PREFIX "PADDOCK_"
#define ADDRESS_MAX 40 /* of the schema's ip_t */

void draft_start(struct draft *draft, json_t *record)
{
    const char *name;
    json_t *value;

    *draft = (struct draft){record, json_object(), json_object()};
    json_object_foreach (record, name, value)
        if (starts_with(name, PREFIX) && json_is_string(value))
            json_object_set(draft->left, name + strlen(PREFIX), value);
}

const char *draft_field(const struct draft *draft, const char *field)
{
    char name[64];

    snprintf(name, sizeof(name), PREFIX "%s", field);
    return reader_text(draft->record, name);
}

static void set(struct draft *draft, const char *path, json_t *value)
{
    CLEANUP(freep) char *copy = copy_text(path);
    json_t *object = draft->event;
    char *rest = copy;

    while (strchr(rest, '.'))
        object = reader_group(object, strsep(&rest, "."));
    json_object_set_new(object, rest, value);
}

/* An account chooses how long its command is, and a collector breaks a line that is too long. */
static json_t *bounded(struct draft *draft, const char *text)
{
    size_t length = strlen(text);

    if (length > DRAFT_TEXT_MAX) {
        for (length = DRAFT_TEXT_MAX; (text[length] & 0xc0) == 0x80;) /* inside a character */
            length--;
        set(draft, "metadata.is_truncated", json_true());
    }
    return json_stringn(text, length);
}

void draft_set_text(struct draft *draft, const char *path, const char *text)
{
    if (*text)
        set(draft, path, bounded(draft, text));
}

void draft_set_number(struct draft *draft, const char *path, json_int_t number)
{
    set(draft, path, json_integer(number));
}

void draft_set_enum(struct draft *draft, const char *path, int number, const char *caption)
{
    CLEANUP(freep) char *id = text_format("%s_id", path);

    draft_set_number(draft, id, number);
    draft_set_text(draft, path, caption);
}

bool draft_move_text(struct draft *draft, const char *field, const char *path)
{
    const char *text = draft_field(draft, field);

    if (!*text)
        return false;
    draft_set_text(draft, path, text);
    json_object_del(draft->left, field);
    return true;
}

bool draft_move_number(struct draft *draft, const char *field, const char *path, json_int_t max)
{
    const char *text = draft_field(draft, field);
    char *end;
    long long number = strtoll(text, &end, 10);

    if (!isdigit((unsigned char)*text) || *end || number > max)
        return false;
    draft_set_number(draft, path, number);
    json_object_del(draft->left, field);
    return true;
}

bool draft_move_address(struct draft *draft, const char *field, const char *path)
{
    const char *text = draft_field(draft, field);
    struct in6_addr address;

    return strlen(text) <= ADDRESS_MAX &&
           inet_pton(strchr(text, ':') ? AF_INET6 : AF_INET, text, &address) == 1 &&
           draft_move_text(draft, field, path);
}

json_t *draft_finish(struct draft *draft)
{
    const char *name;
    json_t *value;

    if (*draft_field(draft, "CUT") || *draft_field(draft, "ARGV_OMITTED"))
        set(draft, "metadata.is_truncated", json_true());
    json_object_foreach (draft->left, name, value) {
        CLEANUP(freep) char *key = copy_text(name);

        for (char *letter = key; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        json_object_set_new(reader_group(draft->event, "unmapped"), key,
                            bounded(draft, json_string_value(value)));
    }
    json_decref(take_ptr(&draft->left));
    return take_ptr(&draft->event);
}
