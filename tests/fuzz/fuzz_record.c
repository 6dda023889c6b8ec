/* Text on its way into a record: a command, what sshd says of a key, or what a helper sends. */
#include "agent/lib/audit/audit.h"
#include "agent/lib/audit/ssh_key.h"
#include "agent/lib/member.h"
#include "agent/lib/redact/redact.h"
#include "agent/log/record.h"
#include "tests/fuzz/fuzz.h"

/* Whatever a channel brings, its line is JSON with the same fields, and within the channel's grant.
 */
static void check_channel(const uint8_t *data, size_t size)
{
    const struct queue_head head = {AUDIT_BIT(AUDIT_EXEC), "agent", .frame = {size, AUDIT_EXEC}};
    CLEANUP(freep) char *texts = memcpy(allocate(1, size + 1), data, size), *line = NULL;
    CLEANUP(record_done) struct record record = {0};
    json_auto_t *parsed = NULL;
    size_t length;

    record_read(&record, &head, texts);
    record_add_place(&record, &head);
    free(record_as_datagram(&record, &length));
    line = record_as_line(&record);
    parsed = json_loads(line, JSON_REJECT_DUPLICATES, NULL);
    REQUIRE(json_object_size(parsed) == record.count && !strchr(line, '\n')[1]);
    REQUIRE(streq(member_text(parsed, "PADDOCK_ACCOUNT"), "agent"));
    for (size_t i = 0; i < record.count; i++) {
        char *value = record.fields[i], *name = strsep(&value, "=");

        REQUIRE(*name != '_' && streq(member_text(parsed, name), value));
    }
}

/* Nothing that is hidden reaches past a line's end. Without quotes, nor past an operator. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(freep) char *text = fuzz_text(data, size);
    CLEANUP(freep) char *redacted = redact_script(text);
    const struct ssh_key key = ssh_key_describe(text);
    const char *syntax = strpbrk(text, "'\"\\#<") ? "\n" : " \t\n;&|>()`";
    const char *before = text, *after = redacted;

    while ((before = strpbrk(before, syntax))) {
        after = strpbrk(after, syntax);
        REQUIRE(after && *after++ == *before++);
    }
    REQUIRE(!*key.fingerprint || strlen(key.fingerprint) == strlen("SHA256:") + 43);
    check_channel(data, size);
    return 0;
}
