#include "agent/lib/audit/record.h"

#include "agent/lib/text.h"

#include <endian.h>
#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <systemd/sd-id128.h>

void record_done(struct record *record)
{
    for (size_t i = 0; i < record->count; i++)
        free(record->fields[i]);
}

void record_add(struct record *record, const char *prefix, const char *name, const char *value)
{
    CLEANUP(freep)
    char *escaped = streq(name, "MESSAGE") ? text_escape(value) : text_escape_lines(value);
    char *field = NULL;

    if (escaped && record->count < RECORD_FIELDS_MAX)
        field = text_format("%s%s=%s", prefix, name, escaped);
    if (field)
        record->fields[record->count++] = field;
    else
        record->incomplete = true;
}

void record_add_number(struct record *record, const char *name, uint64_t value)
{
    char text[24];

    snprintf(text, sizeof(text), "%" PRIu64, value);
    record_add(record, "", name, text);
}

size_t record_size(const struct record *record)
{
    size_t size = 0;

    for (size_t i = 0; i < record->count; i++)
        size += strlen(record->fields[i]);
    return size;
}

size_t record_cut(struct record *record, size_t limit)
{
    size_t cut = 0;

    for (size_t i = 0; i < record->count; i++) {
        char *field = record->fields[i];
        size_t length = strlen(field), kept = limit;

        if (length <= limit)
            continue;
        while ((field[kept] & 0xc0) == 0x80) /* inside a character */
            kept--;
        field[kept] = '\0';
        cut += length - kept;
    }
    return cut;
}

/* A field is its name, a newline, the value's length in 64 bits, the value and a newline. */
int record_as_datagram(const struct record *record, struct iovec *datagram)
{
    char *bytes = malloc(record_size(record) + record->count * (sizeof(uint64_t) + 1) + 1);
    char *end = bytes;

    if (!bytes)
        return -ENOMEM;
    for (size_t i = 0; i < record->count; i++) {
        const char *field = record->fields[i];
        size_t name_length = strcspn(field, "=");
        uint64_t length = htole64(strlen(field + name_length + 1));

        end = mempcpy(end, field, name_length);
        *end++ = '\n';
        end = stpcpy(mempcpy(end, &length, sizeof(length)), field + name_length + 1);
        *end++ = '\n';
    }
    *datagram = (struct iovec){bytes, (size_t)(end - bytes)};
    return 0;
}

char *record_as_body(const struct record *record)
{
    json_auto_t *object = json_object();
    CLEANUP(freep) char *text = NULL;
    char name[HOST_NAME_MAX + 1];
    sd_id128_t boot;

    for (size_t i = 0; i < record->count; i++) {
        const char *field = record->fields[i];
        int length = (int)strcspn(field, "=");

        snprintf(name, sizeof(name), "%.*s", length, field);
        if (json_object_set_new(object, name, json_string(field + length + 1)) < 0)
            return NULL;
    }
    if (sd_id128_get_boot(&boot) >= 0)
        json_object_set_new(object, "_BOOT_ID", json_string(sd_id128_to_string(boot, name)));
    if (gethostname(name, sizeof(name)) == 0)
        json_object_set_new(object, "_HOSTNAME", json_string(name));
    text = json_dumps(object, JSON_COMPACT);
    return text ? text_format("%s\n", text + strlen("{")) : NULL;
}
