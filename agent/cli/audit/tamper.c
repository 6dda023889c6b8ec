#include "agent/cli/audit/tamper.h"

#include "agent/lib/audit/chain.h"
#include "agent/lib/member.h"
#include "agent/lib/reader/reader.h"
#include "agent/lib/text.h"

#include <ctype.h>
#include <inttypes.h>

#define CHANGES_MAX 100000
#define CUT_FIELD 1024

/*
 * state["boots"][id] has `digests`, by number, of the records whose successor has not come;
 * `waiting`, by their predecessor's number, those whose predecessor has not; and `last`, `digest`
 * and `latest`, the journal's last number.
 */

struct key {
    char text[24];
};

static struct key key_of(uint64_t number)
{
    struct key key;

    snprintf(key.text, sizeof(key.text), "%" PRIu64, number);
    return key;
}

static uint64_t integer(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static void note_change(json_t *state, const json_t *record, uint64_t number, const char *change)
{
    json_t *changes = reader_group(state, "changes");
    const char *boot = reader_text(record, "_BOOT_ID");
    CLEANUP(freep) char *name = text_format("%s %" PRIu64 " %s", boot, number, change);

    if (json_object_size(changes) < CHANGES_MAX)
        json_object_set_new(changes, name,
                            json_pack("{ss ss sI ss}", "host", reader_text(record, "_HOSTNAME"),
                                      "boot", boot, "number", (json_int_t)number, "change",
                                      change));
}

static bool is_content(const char *name)
{
    static const char *const stamps[] = {"CHAIN", "CHAIN_FROM", "COPY", "OVERFLOW", "SEQ", "TIME"};

    if (!starts_with(name, "PADDOCK_"))
        return streq(name, "MESSAGE") || streq(name, "MESSAGE_ID") || streq(name, "PRIORITY") ||
               streq(name, "SYSLOG_IDENTIFIER");
    for (size_t i = 0; i < COUNT(stamps); i++)
        if (streq(name + strlen("PADDOCK_"), stamps[i]))
            return false;
    return true;
}

/* Shortens a field as the journal's copy of an overflow file's line was. Gives the bytes that went.
 */
static size_t cut_field(char *field)
{
    size_t length = strlen(field), kept = CUT_FIELD;

    if (length <= kept)
        return 0;
    while ((field[kept] & 0xc0) == 0x80) /* inside a character */
        kept--;
    field[kept] = '\0';
    return length - kept;
}

/* The digest is of what the journal got. */
static void digest_content(const json_t *record, char content[CHAIN_SIZE])
{
    bool was_cut =
        json_object_get(record, "PADDOCK_OVERFLOW") && json_object_get(record, "PADDOCK_COPY");
    CLEANUP(list_clear) struct list fields = {0};
    const char *name;
    size_t cut = 0;
    json_t *value;

    json_object_foreach ((json_t *)record, name, value)
        if (is_content(name))
            list_take(&fields, text_format("%s=%s", name, reader_text(record, name)));
    for (size_t i = 0; was_cut && i < fields.count; i++)
        cut += cut_field(fields.items[i]);
    if (was_cut)
        list_take(&fields, text_format("PADDOCK_CUT=%zu", cut));
    chain_digest_fields(fields.items, fields.count, content);
}

static struct chain_link link_of(const json_t *record)
{
    struct chain_link link = {reader_number(record, "PADDOCK_SEQ"),
                              reader_number(record, "PADDOCK_TIME")};

    link.from = json_object_get(record, "PADDOCK_CHAIN_FROM")
                    ? reader_number(record, "PADDOCK_CHAIN_FROM")
                    : link.number - 1;
    return link;
}

/* A line of a file has the writer's own time in the place of journald's. */
static void check(json_t *state, const json_t *record, const char *before)
{
    struct chain_link link = link_of(record);
    char chain[CHAIN_SIZE];

    digest_content(record, link.content);
    chain_extend(before, &link, chain);
    if (!streq(chain, reader_text(record, "PADDOCK_CHAIN")) ||
        (!json_object_get(record, "_TRANSPORT") && reader_time(record) != link.time))
        note_change(state, record, link.number, "altered");
    else
        json_object_del(reader_group(state, "expected"), chain);
}

static void add_chained(json_t *state, json_t *boot, const json_t *record)
{
    const struct chain_link link = link_of(record);
    const char *chain = reader_text(record, "PADDOCK_CHAIN");
    json_t *digests = reader_group(boot, "digests"), *waiting = reader_group(boot, "waiting");
    const char *before = link.from == 0 ? "" : member_text(digests, key_of(link.from).text);
    const json_t *successor = json_object_get(waiting, key_of(link.number).text);

    if (before)
        check(state, record, before);
    else
        json_object_set(waiting, key_of(link.from).text, (json_t *)record);
    json_object_del(digests, key_of(link.from).text);
    if (successor)
        check(state, successor, chain);
    else
        json_object_set_new(digests, key_of(link.number).text, json_string(chain));
    json_object_del(waiting, key_of(link.number).text);
    if (link.number > integer(boot, "last")) {
        json_object_set_new(boot, "last", json_integer((json_int_t)link.number));
        json_object_set_new(boot, "digest", json_string(chain));
    }
}

/* The journal gets records in the order of their numbers. The files need not. */
static void check_order(json_t *state, json_t *boot, const json_t *record, uint64_t number)
{
    if (!json_object_get(record, "_TRANSPORT"))
        return;
    if (number < integer(boot, "latest"))
        note_change(state, record, number, "moved");
    json_object_set_new(boot, "latest", json_integer((json_int_t)number));
}

/* The daemon's last record of one run is named by its first of the next, also after a reboot. */
static void check_previous(json_t *state, const json_t *record)
{
    CLEANUP(freep) char *text = copy_text(reader_text(record, "PADDOCK_PREVIOUS"));
    char *digest = text, *id = strsep(&digest, " "), *number = strsep(&digest, " ");
    const json_t *boot = json_object_get(reader_group(state, "boots"), id);
    json_auto_t *place =
        json_pack("{ss sO*}", "_BOOT_ID", id, "_HOSTNAME", json_object_get(record, "_HOSTNAME"));

    if (!id || !digest || !json_object_get(boot, "digest") ||
        streq(id, reader_text(record, "_BOOT_ID")))
        return;
    if (integer(boot, "last") < strtoull(number, NULL, 10))
        note_change(state, place, strtoull(number, NULL, 10), "missing");
    else if (integer(boot, "last") == strtoull(number, NULL, 10) &&
             !streq(member_text(boot, "digest"), digest))
        note_change(state, place, integer(boot, "last"), "altered");
}

void tamper_expect(json_t *state, const struct list *digests)
{
    for (size_t i = 0; i < digests->count; i++) {
        CLEANUP(freep) char *digest = text_escape(digests->items[i]);

        for (char *c = digest; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        json_object_set(reader_group(state, "expected"), digest, json_true());
    }
}

void tamper_add(json_t *state, const json_t *record, bool is_new)
{
    json_t *boot = reader_group(reader_group(state, "boots"), reader_text(record, "_BOOT_ID"));
    uint64_t number = reader_number(record, "PADDOCK_SEQ");
    bool is_chained = json_object_get(record, "PADDOCK_CHAIN");

    if (number == 0 || number >= INT64_MAX)
        return;
    if (!is_new && (is_chained || json_object_get(boot, "digest"))) {
        note_change(state, record, number, "inserted");
    } else if (is_chained) {
        check_previous(state, record);
        check_order(state, boot, record, number);
        add_chained(state, boot, record);
    } else {
        json_object_set_new(state, "unchained",
                            json_integer((json_int_t)integer(state, "unchained") + 1));
        if (json_object_get(record, "PADDOCK_TIME"))
            note_change(state, record, number, "altered");
    }
}

static bool is_in_gap(const json_t *listed, uint64_t number)
{
    const json_t *gap;
    size_t i;

    json_array_foreach (json_object_get(listed, "gaps"), i, gap)
        if (number >= integer(gap, "first") && number <= integer(gap, "last"))
            return true;
    return number < integer(listed, "first") || number > integer(listed, "last");
}

void tamper_report(json_t *state, json_t *report)
{
    json_t *changes = json_array(), *missing = json_array(), *listed, *value;
    const char *name;
    size_t i;

    json_array_foreach (json_object_get(report, "boots"), i, listed) {
        json_t *boot = reader_group(reader_group(state, "boots"), reader_text(listed, "boot"));

        json_object_set(listed, "digest",
                        json_object_get(boot, "digest") ? json_object_get(boot, "digest")
                                                        : json_null());
        /* Its predecessor is there, and has lost its digest. */
        json_object_foreach (reader_group(boot, "waiting"), name, value)
            if (!is_in_gap(listed, strtoull(name, NULL, 10)))
                note_change(state, value, strtoull(name, NULL, 10), "altered");
    }
    json_object_foreach (reader_group(state, "changes"), name, value)
        json_array_append(changes, value);
    json_object_foreach (reader_group(state, "expected"), name, value)
        json_array_append_new(missing, json_string(name));
    json_object_update_new(report,
                           json_pack("{so so sI}", "changes", changes, "digests_missing", missing,
                                     "unchained", (json_int_t)integer(state, "unchained")));
}
