#include "agent/proxy/hop.h"

#include "agent/proxy/parse/message.h"
#include "agent/proxy/parse/socks.h"

#include <ctype.h>
#include <openssl/evp.h>

#define HTTP_DEFAULT_PORT 80
#define SOCKS_DEFAULT_PORT 1080
#define PASSWORD_VERSION 1
#define BAD_PASSWORD "the next proxy did not accept the password"
#define NO_TUNNEL "the next proxy refused, or could not reach it"

enum stage {
    STAGE_START,
    STAGE_METHOD,
    STAGE_PASSWORD,
    STAGE_REPLY,
};

static int decode(const char *text, const char *end, char decoded[HOP_CREDENTIAL_MAX + 1])
{
    for (size_t length = 0; text < end; length++, text++) {
        if (length == HOP_CREDENTIAL_MAX)
            return -EINVAL;
        decoded[length] = *text;
        if (*text == '%' && end - text > 2 && isxdigit((uint8_t)text[1]) &&
            isxdigit((uint8_t)text[2])) {
            decoded[length] = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
    }
    return 0;
}

static int parse_url(const char *url, struct hop *hop)
{
    const char *start = strstr(url, "://"), *at = strrchr(url, '@');

    if (!start)
        return -EINVAL;
    start += strlen("://");
    if (at) {
        const char *colon = memchr(start, ':', (size_t)(at - start));

        if (decode(start, colon ? colon : at, hop->user) < 0 ||
            (colon && decode(colon + 1, at, hop->password) < 0))
            return -EINVAL;
        start = at + 1;
    }

    CLEANUP(freep) char *authority = strndup(start, strcspn(start, "/"));
    if (!authority || domain_authority_parse(authority, &hop->host, &hop->port) < 0)
        return -EINVAL;
    hop->kind = starts_with(url, "socks") ? HOP_SOCKS : HOP_HTTP;
    if (hop->port == 0)
        hop->port = hop->kind == HOP_SOCKS ? SOCKS_DEFAULT_PORT : HTTP_DEFAULT_PORT;
    return 0;
}

int hop_choose(const struct rules *rules, bool prefer_socks, struct hop *hop)
{
    const char *parent = json_string_value(rules_get(rules, "parentProxy"));
    json_int_t http = json_integer_value(rules_get(rules, "httpProxyPort"));
    json_int_t socks = json_integer_value(rules_get(rules, "socksProxyPort"));
    bool use_socks = socks > 0 && (prefer_socks || (http <= 0 && !parent));

    *hop = (struct hop){HOP_NONE};
    if (!use_socks && http <= 0)
        return parent ? parse_url(parent, hop) : 0;
    hop->kind = use_socks ? HOP_SOCKS : HOP_HTTP;
    hop->port = (uint16_t)(use_socks ? socks : http);
    return domain_host_parse("127.0.0.1", strlen("127.0.0.1"), &hop->host);
}

void hop_authorize(const struct hop *hop, struct buffer *out)
{
    char pair[sizeof(hop->user) + sizeof(hop->password)];
    unsigned char encoded[sizeof(pair) * 2];

    if (!*hop->user)
        return;
    EVP_EncodeBlock(encoded, (unsigned char *)pair,
                    snprintf(pair, sizeof(pair), "%s:%s", hop->user, hop->password));
    buffer_printf(out, "Proxy-Authorization: Basic %s\r\n", encoded);
}

static void ask_http(struct hop *hop, struct connection *connection)
{
    struct buffer *out = &connection->server.out;
    char authority[DOMAIN_AUTHORITY_MAX];

    domain_authority_format(connection->host.name, connection->port, authority);
    buffer_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
    hop_authorize(hop, out);
    buffer_printf(out, "\r\n");
    hop->stage = STAGE_REPLY;
}

static int shake_http(struct hop *hop, struct connection *connection, const char **problem)
{
    CLEANUP(message_clear) struct message reply = {0};
    CLEANUP(buffer_clear) struct buffer copy = {0};
    struct buffer *in = &connection->server.in;
    int result;

    if (hop->stage == STAGE_START)
        ask_http(hop, connection);
    buffer_add(&copy, buffer_data(in), buffer_length(in));
    message_start(&reply, MESSAGE_RESPONSE_TO_HEAD);
    result = message_read(&reply, &copy, NULL);
    if (result == 0)
        result = message_read(&reply, &copy, NULL);
    if (result < 0 || copy.failed)
        return -EBADMSG;
    if (reply.phase != MESSAGE_DONE)
        return -EAGAIN;
    buffer_consume(in, buffer_length(in) - buffer_length(&copy));
    *problem = reply.status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED ? BAD_PASSWORD : NO_TUNNEL;
    return reply.status / 100 == 2 ? 0 : -ECONNREFUSED;
}

static void add_counted(struct buffer *out, const char *text)
{
    buffer_add(out, (uint8_t[]){(uint8_t)strlen(text)}, 1);
    buffer_add(out, text, strlen(text));
}

/* The answers to the greeting and to the password are two bytes each, and 0 lets us go on. */
static int read_socks_answer(struct hop *hop, struct connection *connection)
{
    struct stream *server = &connection->server;
    uint8_t answer = (uint8_t)buffer_data(&server->in)[1];

    buffer_consume(&server->in, 2);
    if (answer == 0) {
        socks_write_message(&server->out, SOCKS_CONNECT, &connection->host, connection->port);
        hop->stage = STAGE_REPLY;
    } else if (hop->stage == STAGE_METHOD && answer == SOCKS_PASSWORD && *hop->user) {
        buffer_add(&server->out, (uint8_t[]){PASSWORD_VERSION}, 1);
        add_counted(&server->out, hop->user);
        add_counted(&server->out, hop->password);
        hop->stage = STAGE_PASSWORD;
    } else {
        return -EACCES;
    }
    return 0;
}

static int shake_socks(struct hop *hop, struct connection *connection, const char **problem)
{
    struct stream *server = &connection->server;
    struct socks_message reply;

    if (hop->stage == STAGE_START) {
        uint8_t count = *hop->user ? 2 : 1;

        buffer_add(&server->out,
                   (uint8_t[]){SOCKS_VERSION, count, SOCKS_NO_PASSWORD, SOCKS_PASSWORD}, 2 + count);
        hop->stage = STAGE_METHOD;
    }
    while (hop->stage != STAGE_REPLY) {
        if (buffer_length(&server->in) < 2)
            return -EAGAIN;
        if (read_socks_answer(hop, connection) < 0) {
            *problem = BAD_PASSWORD;
            return -EACCES;
        }
    }

    int length = socks_read_message(buffer_data(&server->in), buffer_length(&server->in), &reply);
    if (length < 0)
        return length;
    buffer_consume(&server->in, (size_t)length);
    return reply.code == SOCKS_SUCCEEDED ? 0 : -ECONNREFUSED;
}

int hop_shake_hands(struct hop *hop, struct connection *connection, const char **problem)
{
    struct stream *server = &connection->server;

    *problem = NO_TUNNEL;
    for (;;) {
        int result = (hop->kind == HOP_HTTP ? shake_http : shake_socks)(hop, connection, problem);

        if (result != -EAGAIN)
            return result;
        if (server->ended)
            return -ECONNRESET;
        if (!stream_flush(server) && !stream_fill(server))
            return -EAGAIN;
    }
}
