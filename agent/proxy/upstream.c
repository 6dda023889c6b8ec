#include "agent/proxy/upstream.h"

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

static int percent_decode(const char *text, const char *end,
                          char decoded[UPSTREAM_CREDENTIAL_MAX + 1])
{
    for (size_t length = 0; text < end; length++, text++) {
        if (length == UPSTREAM_CREDENTIAL_MAX)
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

static int parse_url(const char *url, struct upstream *upstream)
{
    const char *start = strstr(url, "://"), *at = strrchr(url, '@');

    if (!start)
        return -EINVAL;
    start += strlen("://");
    if (at) {
        const char *colon = memchr(start, ':', (size_t)(at - start));

        if (percent_decode(start, colon ? colon : at, upstream->user) < 0 ||
            (colon && percent_decode(colon + 1, at, upstream->password) < 0))
            return -EINVAL;
        start = at + 1;
    }

    CLEANUP(freep) char *authority = must(strndup(start, strcspn(start, "/")));
    if (domain_authority_parse(authority, &upstream->host, &upstream->port) < 0)
        return -EINVAL;
    upstream->kind = starts_with(url, "socks") ? UPSTREAM_SOCKS : UPSTREAM_HTTP;
    if (upstream->port == 0)
        upstream->port = upstream->kind == UPSTREAM_SOCKS ? SOCKS_DEFAULT_PORT : HTTP_DEFAULT_PORT;
    return 0;
}

int upstream_choose(const struct rules *rules, bool prefer_socks, struct upstream *upstream)
{
    const char *parent = json_string_value(rules_get(rules, "parentProxy"));
    json_int_t http = json_integer_value(rules_get(rules, "httpProxyPort"));
    json_int_t socks = json_integer_value(rules_get(rules, "socksProxyPort"));
    bool use_socks = socks > 0 && (prefer_socks || (http <= 0 && !parent));

    *upstream = (struct upstream){UPSTREAM_NONE};
    if (!use_socks && http <= 0)
        return parent ? parse_url(parent, upstream) : 0;
    upstream->kind = use_socks ? UPSTREAM_SOCKS : UPSTREAM_HTTP;
    upstream->port = (uint16_t)(use_socks ? socks : http);
    return domain_host_parse("127.0.0.1", strlen("127.0.0.1"), &upstream->host);
}

bool upstream_is_http(const struct rules *rules)
{
    struct upstream upstream;
    bool is_http = upstream_choose(rules, false, &upstream) == 0 && upstream.kind == UPSTREAM_HTTP;

    explicit_bzero(&upstream, sizeof(upstream));
    return is_http;
}

void upstream_authorize(const struct upstream *upstream, struct buffer *out)
{
    char pair[sizeof(upstream->user) + sizeof(upstream->password)];
    unsigned char encoded[sizeof(pair) * 2];

    if (!*upstream->user)
        return;
    EVP_EncodeBlock(encoded, (unsigned char *)pair,
                    snprintf(pair, sizeof(pair), "%s:%s", upstream->user, upstream->password));
    buffer_printf(out, "Proxy-Authorization: Basic %s\r\n", encoded);
    explicit_bzero(pair, sizeof(pair));
    explicit_bzero(encoded, sizeof(encoded));
}

static int http_handshake(struct upstream *upstream, struct connection *connection,
                          const char **problem)
{
    CLEANUP(message_clear) struct message reply = {0};
    CLEANUP(buffer_clear) struct buffer copy = {0};
    struct buffer *in = &connection->server.in, *out = &connection->server.out;
    int result;

    if (upstream->stage == STAGE_START) {
        char authority[DOMAIN_AUTHORITY_MAX];

        domain_authority_format(connection->host.name, connection->port, authority);
        buffer_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
        upstream_authorize(upstream, out);
        buffer_printf(out, "\r\n");
        upstream->stage = STAGE_REPLY;
    }
    buffer_add(&copy, buffer_data(in), buffer_length(in));
    message_start(&reply, MESSAGE_RESPONSE_TO_HEAD);
    result = message_read(&reply, &copy, NULL);
    if (result == 0)
        result = message_read(&reply, &copy, NULL);
    if (result < 0)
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
static int read_socks_answer(struct upstream *upstream, struct connection *connection)
{
    struct stream *server = &connection->server;
    uint8_t answer = (uint8_t)buffer_data(&server->in)[1];

    buffer_consume(&server->in, 2);
    if (answer == 0) {
        socks_write_message(&server->out, SOCKS_CONNECT, &connection->host, connection->port);
        upstream->stage = STAGE_REPLY;
    } else if (upstream->stage == STAGE_METHOD && answer == SOCKS_PASSWORD && *upstream->user) {
        buffer_add(&server->out, (uint8_t[]){PASSWORD_VERSION}, 1);
        add_counted(&server->out, upstream->user);
        add_counted(&server->out, upstream->password);
        upstream->stage = STAGE_PASSWORD;
    } else {
        return -EACCES;
    }
    return 0;
}

static int socks_handshake(struct upstream *upstream, struct connection *connection,
                           const char **problem)
{
    struct stream *server = &connection->server;
    struct socks_message reply;

    if (upstream->stage == STAGE_START) {
        uint8_t count = *upstream->user ? 2 : 1;

        buffer_add(&server->out,
                   (uint8_t[]){SOCKS_VERSION, count, SOCKS_NO_PASSWORD, SOCKS_PASSWORD}, 2 + count);
        upstream->stage = STAGE_METHOD;
    }
    while (upstream->stage != STAGE_REPLY) {
        if (buffer_length(&server->in) < 2)
            return -EAGAIN;
        if (read_socks_answer(upstream, connection) < 0) {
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

int upstream_handshake(struct upstream *upstream, struct connection *connection,
                       const char **problem)
{
    struct stream *server = &connection->server;

    *problem = NO_TUNNEL;
    for (;;) {
        int result = (upstream->kind == UPSTREAM_HTTP ? http_handshake : socks_handshake)(
            upstream, connection, problem);

        if (result != -EAGAIN)
            return result;
        if (server->ended)
            return -ECONNRESET;
        if (!stream_flush(server) && !stream_fill(server))
            return -EAGAIN;
    }
}
