#include "agent/log/record.h"

#include "agent/lib/audit/events.h"
#include "agent/lib/rate.h"
#include "agent/lib/text.h"

#include <endian.h>
#include <inttypes.h>

#define FIELD_NAME_MAX 32

void record_done(struct record *record)
{
    while (record->count > 0)
        free(record->fields[--record->count]);
    record->size = 0;
}

void record_add(struct record *record, const char *name, const char *value)
{
    CLEANUP(freep)
    char *escaped = streq(name, "MESSAGE") ? text_escape(value) : text_escape_lines(value);

    record->fields[record->count] = text_format("%s=%s", name, escaped);
    record->size += strlen(record->fields[record->count++]);
}

void record_add_number(struct record *record, const char *name, uint64_t value)
{
    CLEANUP(freep) char *text = text_format("%" PRIu64, value);

    record_add(record, name, text);
}

static void begin(struct record *record, const struct queue_head *head, enum audit_event event,
                  const char *message)
{
    record_add(record, "MESSAGE", message);
    record_add(record, "MESSAGE_ID", audit_events[event].message_id);
    record_add_number(record, "PRIORITY", audit_events[event].priority);
    record_add(record, "SYSLOG_IDENTIFIER", "paddock");
    record_add(record, "PADDOCK_EVENT", audit_events[event].name);
    if (*head->account && !streq(head->account, QUEUE_ANY_ACCOUNT))
        record_add(record, "PADDOCK_ACCOUNT", head->account);
    if (head->delay >= SECOND)
        record_add_number(record, "PADDOCK_DELAY", head->delay);
}

/* Each name gets Paddock's prefix, so none is one of journald's own. */
static bool add_given(struct record *record, const char *name, const char *value)
{
    static const char *const reserved[] = {"CHAIN", "CHAIN_FROM", "COPY", "CUT",
                                           "DELAY", "OVERFLOW",   "SEQ",  "TIME"};
    size_t length = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    CLEANUP(freep) char *full = text_format("PADDOCK_%.*s", FIELD_NAME_MAX, name);

    if (length == 0 || length > FIELD_NAME_MAX || name[length])
        return false;
    for (size_t i = 0; i < COUNT(reserved); i++)
        if (streq(name, reserved[i]))
            return false;
    for (size_t i = 0; i < record->count; i++)
        if (starts_with(record->fields[i], full) && record->fields[i][strlen(full)] == '=')
            return false;
    record_add(record, full, value);
    return true;
}

static bool read_texts(struct record *record, const struct queue_head *head, const char *texts)
{
    const char *end = texts + head->frame.size, *name = texts + strlen(texts) + 1, *value;

    if (head->frame.event >= AUDIT_EVENT_COUNT || !(head->events & AUDIT_BIT(head->frame.event)))
        return false;
    begin(record, head, head->frame.event, texts);
    for (size_t n = 0; name < end; n++, name = value + strlen(value) + 1) {
        if (n == QUEUE_FIELDS_MAX || (value = name + strlen(name) + 1) >= end)
            return false;
        if (*head->account && streq(name, "ACCOUNT") && streq(value, head->account))
            continue;
        if (!add_given(record, name, value))
            return false;
    }
    return name == end;
}

void record_read(struct record *record, const struct queue_head *head, const char *texts)
{
    static const char reason[] = "a helper sent a record that it may not write";

    if (read_texts(record, head, texts))
        return;
    record_done(record);
    begin(record, head, AUDIT_REFUSED, reason);
    record_add(record, "PADDOCK_REASON", reason);
}

void record_add_place(struct record *record, const struct queue_head *head)
{
    record_add_number(record, "PADDOCK_SEQ", head->link.number);
    record_add_number(record, "PADDOCK_TIME", head->link.time);
    record_add(record, "PADDOCK_CHAIN", head->chain);
    if (head->link.from != head->link.number - 1)
        record_add_number(record, "PADDOCK_CHAIN_FROM", head->link.from);
}

/* A field is its name, a newline, the value's length in 64 bits, the value and a newline. */
char *record_as_datagram(const struct record *record, size_t *size)
{
    char *bytes = must(malloc(record->size + record->count * (sizeof(uint64_t) + 1))), *end = bytes;

    for (size_t i = 0; i < record->count; i++) {
        const char *field = record->fields[i], *value = strchr(field, '=') + 1;
        uint64_t length = htole64(strlen(value));

        end = mempcpy(end, field, value - field);
        end[-1] = '\n';
        end = stpcpy(mempcpy(end, &length, sizeof(length)), value);
        *end++ = '\n';
    }
    *size = end - bytes;
    return bytes;
}

/* A value has no control character left but newline and tab. */
char *record_as_line(const struct record *record)
{
    static const char special[] = "\"\\\n\t", letters[] = "\"\\nt";
    char *line = must(malloc(record->size * 2 + record->count * 5 + 3)), *end = line;

    for (size_t i = 0; i < record->count; i++) {
        const char *field = record->fields[i], *value = strchr(field, '=');

        end = stpcpy(mempcpy(stpcpy(end, i == 0 ? "{\"" : ",\""), field, value - field), "\":\"");
        while (*++value) {
            const char *found = strchr(special, *value);

            if (found)
                *end++ = '\\';
            *end++ = *(found ? letters + (found - special) : value);
        }
        *end++ = '"';
    }
    stpcpy(end, "}\n");
    return line;
}
