#include "agent/proxy/parse/message.h"

#include <search.h>

#define FAIL (-1)
#define TOKEN_BYTES "!#$%&'*+-.^_`|~0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

/*
 * The two libraries differ in names, and in how a callback pauses them. execute() reads up to the
 * next pause, or takes NULL for the end of input. It leaves the head's last byte in the input, so
 * that a message with no body has input to be finished with.
 */
#ifdef HAVE_LLHTTP

#define F_CONTENTLENGTH F_CONTENT_LENGTH
#define http_should_keep_alive llhttp_should_keep_alive
#define http_parser_init(parser, type) llhttp_init(parser, type, &callbacks)
typedef llhttp_settings_t http_parser_settings;

static int pause_parser(http_parser *parser, bool skip_body)
{
    return HPE_PAUSED; /* F_SKIPBODY is enough */
}

static int execute(struct message *message, const http_parser_settings *settings,
                   struct buffer *input)
{
    http_parser *parser = &message->parser;

    if (!input)
        return llhttp_finish(parser) == HPE_OK ? 0 : -EBADMSG;

    const char *start = buffer_data(input), *end = start + buffer_length(input);
    const char *unread = start + message->head_end_is_left;
    llhttp_errno_t error = llhttp_execute(parser, unread, (size_t)(end - unread));

    if (error != HPE_OK && error != HPE_PAUSED)
        return -EBADMSG;
    message->head_end_is_left = error == HPE_PAUSED && message->phase == MESSAGE_BODY;
    if (error == HPE_PAUSED)
        end = llhttp_get_error_pos(parser) - message->head_end_is_left;
    buffer_consume(input, (size_t)(end - start));
    llhttp_resume(parser);
    return 0;
}

#else

static int pause_parser(http_parser *parser, bool skip_body)
{
    http_parser_pause(parser, 1);
    return skip_body;
}

static int execute(struct message *message, const http_parser_settings *settings,
                   struct buffer *input)
{
    http_parser *parser = &message->parser;

    if (input)
        buffer_consume(
            input, http_parser_execute(parser, settings, buffer_data(input), buffer_length(input)));
    else
        http_parser_execute(parser, settings, NULL, 0);
    if (parser->http_errno == HPE_PAUSED)
        http_parser_pause(parser, 0);
    if (parser->http_errno == HPE_OK)
        return 0;
    return parser->http_errno == HPE_HEADER_OVERFLOW ? -EMSGSIZE : -EBADMSG;
}

#endif

static bool is_too_long(const struct message *message)
{
    return buffer_length(&message->start) + buffer_length(&message->fields) > FIELDS_SIZE_MAX ||
           buffer_length(&message->trailers) > FIELDS_SIZE_MAX;
}

static int add_text(struct message *message, struct buffer *to, const char *data, size_t size)
{
    if (memchr(data, '\0', size) || memchr(data, '\r', size) || memchr(data, '\n', size))
        return FAIL;
    buffer_add(to, data, size);
    return is_too_long(message) ? FAIL : 0;
}

static int on_target(http_parser *parser, const char *data, size_t size)
{
    struct message *message = parser->data;

    return add_text(message, &message->start, data, size);
}

/* Names and values come in pieces. */
static int on_piece(struct message *message, bool is_value, const char *data, size_t size)
{
    struct buffer *fields = message->phase == MESSAGE_HEAD ? &message->fields : &message->trailers;

    if (message->in_value != is_value)
        buffer_add(fields, "", 1);
    message->in_value = is_value;
    return add_text(message, fields, data, size);
}

static int on_name(http_parser *parser, const char *data, size_t size)
{
    return memchr(data, ' ', size) ? FAIL : on_piece(parser->data, false, data, size);
}

static int on_value(http_parser *parser, const char *data, size_t size)
{
    return on_piece(parser->data, true, data, size);
}

/* Ends the last field. Gives false if one has no name, which llhttp 9.1 takes. */
static bool end_fields(struct message *message, struct buffer *fields)
{
    if (buffer_length(fields) > 0)
        buffer_add(fields, "\0", message->in_value ? 1 : 2);
    message->in_value = false;
    for (struct field field = {0}; fields_next(fields, &field);)
        if (!*field.name)
            return false;
    return true;
}

static bool has_plain_framing(const struct message *message)
{
    for (struct field field = {0}; fields_next(&message->fields, &field);)
        if (field_is(&field, "Transfer-Encoding") &&
            (!message->chunked || message->has_length || strcasecmp(field.value, "chunked") != 0))
            return false;
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(a, b);
}

static void note_options(struct message *message, const char *list)
{
    for (size_t length; (length = field_next_member(&list)) > 0; list += length) {
        char *name = must(strndup(list, length));

        if (*(char **)must(tsearch(name, &message->options, compare_names)) != name)
            wipep(&name);
    }
}

static void free_option(void *name)
{
    wipep(&(char *){name});
}

static int on_head_complete(http_parser *parser)
{
    struct message *message = parser->data;

    buffer_add(&message->start, "", 1);
    message->method = message->kind == MESSAGE_REQUEST ? buffer_data(&message->start) : NULL;
    message->status = parser->status_code;
    message->minor_version = parser->http_minor > 0;
    message->upgrade = parser->upgrade;
    message->chunked = parser->flags & F_CHUNKED;
    message->has_length = parser->flags & F_CONTENTLENGTH;
    message->length = message->has_length ? parser->content_length : 0;
    if (parser->http_major != 1 || !end_fields(message, &message->fields) ||
        !has_plain_framing(message))
        return FAIL;
    for (struct field field = {0}; fields_next(&message->fields, &field);)
        if (field_is(&field, "Connection"))
            note_options(message, field.value);

    bool bodiless = message->kind == MESSAGE_RESPONSE_TO_HEAD || message->status / 100 == 1 ||
                    message->status == HTTP_STATUS_NO_CONTENT ||
                    message->status == HTTP_STATUS_NOT_MODIFIED;
    if (bodiless)
        parser->flags |= F_SKIPBODY;
    message->is_bodiless = bodiless;
    message->keep_alive = http_should_keep_alive(parser);
    message->phase = MESSAGE_BODY;
    return pause_parser(parser, bodiless);
}

static int on_body(http_parser *parser, const char *data, size_t size)
{
    const struct message *message = parser->data;

    buffer_add(message->body, data, size);
    return 0;
}

static int on_complete(http_parser *parser)
{
    struct message *message = parser->data;

    if (!end_fields(message, &message->trailers))
        return FAIL;
    message->phase = MESSAGE_DONE;
    return pause_parser(parser, false);
}

static const http_parser_settings callbacks = {
    .on_url = on_target,
    .on_status = on_target,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_head_complete,
    .on_body = on_body,
    .on_message_complete = on_complete,
};

void message_start(struct message *message, enum message_kind kind)
{
    message_clear(message);
    *message = (struct message){.kind = kind, .in_method = kind == MESSAGE_REQUEST};
    http_parser_init(&message->parser, kind == MESSAGE_REQUEST ? HTTP_REQUEST : HTTP_RESPONSE);
    message->parser.data = message;
}

void message_clear(struct message *message)
{
    buffer_clear(&message->start);
    buffer_clear(&message->fields);
    buffer_clear(&message->trailers);
    tdestroy(take_ptr(&message->options), free_option);
}

/* Either library takes only the methods that it knows, so it is given one with the same syntax. */
static int end_method(struct message *message)
{
    CLEANUP(buffer_clear) struct buffer known = {0};

    buffer_add(&message->start, "", 1);
    message->in_method = false;

    const char *method = buffer_data(&message->start);
    bool is_connect = streq(method, "CONNECT");
    /* A next hop that ignores letter case would see other boundaries than we do. */
    if (!*method || (!is_connect && strcasecmp(method, "CONNECT") == 0) ||
        (!streq(method, "HEAD") && strcasecmp(method, "HEAD") == 0))
        return -EBADMSG;
    buffer_printf(&known, "%s", is_connect ? "CONNECT" : "GET");
    return execute(message, &callbacks, &known);
}

/* Leaves the space after the method in the input. Empty lines may come first. */
static int read_method(struct message *message, struct buffer *input)
{
    for (; buffer_length(input) > 0 && !is_too_long(message); buffer_consume(input, 1)) {
        char byte = *buffer_data(input);

        if (byte == ' ')
            return end_method(message);
        if (byte && strchr(TOKEN_BYTES, byte))
            buffer_add(&message->start, &byte, 1);
        else if (buffer_length(&message->start) > 0 || (byte != '\r' && byte != '\n'))
            return -EBADMSG;
    }
    return is_too_long(message) ? -EMSGSIZE : 0;
}

int message_read(struct message *message, struct buffer *input, struct buffer *body)
{
    int result = message->in_method ? read_method(message, input) : 0;

    message->body = body;
    if (result == 0 && message->phase != MESSAGE_DONE && buffer_length(input) > 0)
        result = execute(message, &callbacks, input);
    return result < 0 && is_too_long(message) ? -EMSGSIZE : result;
}

int message_end_input(struct message *message)
{
    if (message->phase == MESSAGE_BODY)
        execute(message, &callbacks, NULL);
    return message->phase == MESSAGE_DONE ? 0 : -EBADMSG;
}

const char *message_target(const struct message *message)
{
    const char *start = buffer_data(&message->start);

    return message->kind == MESSAGE_REQUEST ? start + strlen(start) + 1 : start;
}

bool message_field_is_local(const struct message *message, const struct field *field)
{
    static const char *const local[] = {
        "Connection",          "Content-Length",   "Keep-Alive", "Proxy-Authenticate",
        "Proxy-Authorization", "Proxy-Connection", "TE",         "Transfer-Encoding",
    };

    for (size_t i = 0; i < COUNT(local); i++)
        if (field_is(field, local[i]))
            return true;
    if (field_is(field, "Upgrade"))
        return !message->upgrade;
    /* Without Host, a request that was checked for one site would reach the server's default. */
    return !field_is(field, "Host") && tfind(field->name, &message->options, compare_names);
}
