#include "agent/proxy/parse/message.h"

#define FAIL (-1)

/*
 * The two libraries differ in names, and in how a callback pauses them. execute() reads up to the
 * next pause, or takes NULL for the end of input. It leaves the head's last byte in the input, so
 * that a message with no body has input to be finished with.
 */
#ifdef HAVE_LLHTTP

#define F_CONTENTLENGTH F_CONTENT_LENGTH
#define http_method_str llhttp_method_name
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

static int add_to_head(struct message *message, const char *data, size_t size)
{
    if (memchr(data, '\0', size) || memchr(data, '\r', size) || memchr(data, '\n', size))
        return FAIL;
    buffer_add(&message->head, data, size);
    return buffer_length(&message->head) > MESSAGE_HEAD_MAX ? FAIL : 0;
}

static int on_target(http_parser *parser, const char *data, size_t size)
{
    return add_to_head(parser->data, data, size);
}

/* Names and values come in pieces. The first text counts as a value. */
static int on_piece(struct message *message, bool is_value, const char *data, size_t size)
{
    if (message->phase != MESSAGE_HEAD)
        return 0;
    if (message->in_value != is_value)
        buffer_add(&message->head, "", 1);
    message->in_value = is_value;
    return add_to_head(message, data, size);
}

static int on_name(http_parser *parser, const char *data, size_t size)
{
    return memchr(data, ' ', size) ? FAIL : on_piece(parser->data, false, data, size);
}

static int on_value(http_parser *parser, const char *data, size_t size)
{
    return on_piece(parser->data, true, data, size);
}

/* llhttp 9.1 takes a field with no name. */
static bool has_plain_fields(const struct message *message)
{
    for (struct message_field field = {0}; message_next_field(message, &field);)
        if (!*field.name ||
            (strcasecmp(field.name, "Transfer-Encoding") == 0 &&
             (!message->chunked || message->has_length || strcasecmp(field.value, "chunked") != 0)))
            return false;
    return true;
}

static int on_head_complete(http_parser *parser)
{
    struct message *message = parser->data;

    buffer_add(&message->head, "\0", message->in_value ? 1 : 2);
    message->method = http_method_str(parser->method);
    message->status = parser->status_code;
    message->minor_version = parser->http_minor > 0;
    message->upgrade = parser->upgrade;
    message->chunked = parser->flags & F_CHUNKED;
    message->has_length = parser->flags & F_CONTENTLENGTH;
    message->length = message->has_length ? parser->content_length : 0;
    if (parser->http_major != 1 || !has_plain_fields(message))
        return FAIL;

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
    *message = (struct message){.kind = kind, .in_value = true};
    http_parser_init(&message->parser, kind == MESSAGE_REQUEST ? HTTP_REQUEST : HTTP_RESPONSE);
    message->parser.data = message;
}

void message_clear(struct message *message)
{
    buffer_clear(&message->head);
}

int message_read(struct message *message, struct buffer *input, struct buffer *body)
{
    if (message->phase == MESSAGE_DONE || buffer_length(input) == 0)
        return 0;
    message->body = body;

    int result = execute(message, &callbacks, input);
    return result < 0 && buffer_length(&message->head) > MESSAGE_HEAD_MAX ? -EMSGSIZE : result;
}

int message_end_input(struct message *message)
{
    if (message->phase == MESSAGE_BODY)
        execute(message, &callbacks, NULL);
    return message->phase == MESSAGE_DONE ? 0 : -EBADMSG;
}

const char *message_target(const struct message *message)
{
    return buffer_data(&message->head);
}

bool message_next_field(const struct message *message, struct message_field *field)
{
    const char *previous = field->value ? field->value : message_target(message);
    const char *name = previous + strlen(previous) + 1;

    if (name >= buffer_data(&message->head) + buffer_length(&message->head))
        return false;
    *field = (struct message_field){name, name + strlen(name) + 1};
    return true;
}

const char *message_field(const struct message *message, const char *name)
{
    const char *value = NULL;

    for (struct message_field field = {0}; message_next_field(message, &field);) {
        if (strcasecmp(field.name, name) != 0)
            continue;
        if (value)
            return NULL;
        value = field.value;
    }
    return value;
}

bool message_field_is_local(const struct message *message, const char *name)
{
    static const char *const local[] = {
        "Connection",          "Content-Length",   "Keep-Alive", "Proxy-Authenticate",
        "Proxy-Authorization", "Proxy-Connection", "TE",         "Trailer",
        "Transfer-Encoding",
    };

    for (size_t i = 0; i < COUNT(local); i++)
        if (strcasecmp(name, local[i]) == 0)
            return true;
    return !message->upgrade && strcasecmp(name, "Upgrade") == 0;
}
