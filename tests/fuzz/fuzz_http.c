/* An HTTP message, read in pieces whose size the last byte gives. */
#include "agent/proxy/parse/message.h"
#include "tests/fuzz/fuzz.h"

/* Fields are written anew from these, so a line break in one would add a field. */
static void require_single_lines(const struct message *message, const struct buffer *fields)
{
    for (struct field field = {0}; fields_next(fields, &field);) {
        REQUIRE(*field.name && !strpbrk(field.name, "\r\n: ") && !strpbrk(field.value, "\r\n"));
        REQUIRE(!message_field_is_local(message, &field) || !field_is(&field, "Host"));
    }
}

static void read_as(enum message_kind kind, const uint8_t *data, size_t size)
{
    CLEANUP(message_clear) struct message message = {0};
    CLEANUP(buffer_clear) struct buffer input = {0}, body = {0};
    size_t piece = size > 0 ? data[size - 1] + 1U : 1;

    message_start(&message, kind);
    for (size_t at = 0; at < size && message.phase != MESSAGE_DONE; at += piece) {
        buffer_add(&input, data + at, piece < size - at ? piece : size - at);
        while (buffer_length(&input) > 0 && message.phase != MESSAGE_DONE)
            if (message_read(&message, &input, &body) < 0)
                return;
    }
    if (message.phase != MESSAGE_HEAD) {
        REQUIRE(kind != MESSAGE_REQUEST ||
                (*message.method && !strpbrk(message.method, "\r\n\t ")));
        REQUIRE(!strpbrk(message_target(&message), "\r\n"));
        require_single_lines(&message, &message.fields);
    }
    if (message.phase == MESSAGE_DONE)
        require_single_lines(&message, &message.trailers);
    if (message.phase != MESSAGE_DONE)
        message_end_input(&message);
    REQUIRE(buffer_length(&body) <= size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_as(MESSAGE_REQUEST, data, size);
    read_as(MESSAGE_RESPONSE, data, size);
    return 0;
}
