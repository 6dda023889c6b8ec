#include "agent/proxy/http_proxy.h"

#include "agent/proxy/exchange.h"
#include "agent/proxy/http.h"
#include "agent/proxy/names.h"
#include "agent/proxy/parse/hello.h"
#include "agent/proxy/request.h"
#include "agent/proxy/tls.h"
#include "agent/proxy/tunnel.h"

/* Many clients take any first answer as final, and even libcurl does so after CONNECT. */
static void announce_request(struct connection *connection, const char *id)
{
    const struct message *request = &connection->http->request;
    const char *agent = fields_find(&request->fields, "User-Agent");

    if (request->minor_version > 0 && agent &&
        (starts_with(agent, "curl/") || starts_with(agent, "git/")))
        buffer_printf(&connection->client.out,
                      "HTTP/1.1 102 Waiting for approval\r\nPaddock-Approval: %s\r\n\r\n", id);
}

static enum step open_tunnel(struct connection *connection)
{
    http_free(take_ptr(&connection->http));
    buffer_printf(&connection->client.out, "HTTP/1.1 200 Connection established\r\n\r\n");
    return tunnel_start(connection);
}

const struct front http_front = {"http", exchange_start, http_refuse, announce_request, true};
static const struct front https_front = {"http", tls_connect, http_refuse, announce_request};
static const struct front redirected_front = {"transparent", exchange_start, http_refuse, NULL,
                                              true};
static const struct front connect_front = {"connect", open_tunnel, http_refuse};

static enum step request(struct connection *connection, const char *authority, uint16_t usual_port)
{
    struct domain_host host;
    uint16_t port;

    if (domain_authority_parse(authority, &host, &port) < 0 || (port == 0 && usual_port == 0))
        return connection_deny_malformed(connection, authority);
    if (host.is_address)
        names_find(connection->worker->names, &host.address, &host);
    if (port == 0)
        port = usual_port;
    if (connection->front == &connect_front || port != connection->port ||
        !streq(host.name, connection->host.name))
        connection_close_server(connection, false);
    connection->http->is_reused &= connection->server.source != NULL;
    connection->host = host;
    connection->port = port;
    return connection_request(connection);
}

static enum step request_tunnel(struct connection *connection)
{
    struct message *message = &connection->http->request;

    connection->front = &connect_front;
    if (message->chunked || message->length > 0 ||
        message_read(message, &connection->client.in, NULL) < 0)
        return connection_refuse(connection, REFUSAL_MALFORMED, "CONNECT takes no body");
    return request(connection, message_target(message), 0);
}

static enum step request_url(struct connection *connection)
{
    const char *url = message_target(&connection->http->request);
    bool is_secure = strncasecmp(url, "https://", strlen("https://")) == 0;

    if (!is_secure && strncasecmp(url, "http://", strlen("http://")) != 0)
        return connection_refuse(
            connection, REFUSAL_MALFORMED,
            "this is a proxy; ask for an http:// or https:// URL, or use CONNECT");
    url = strstr(url, "://") + strlen("://");
    if (is_secure != connection->http->is_secure)
        connection_close_server(connection, false);
    connection->http->is_secure = is_secure;
    connection->front = is_secure ? &https_front : &http_front;
    connection->protocols = HELLO_HTTP1;

    size_t length = strcspn(url, "/?#");
    const char *at = memrchr(url, '@', length), *start = at ? at + 1 : url;
    CLEANUP(freep) char *authority = must(strndup(start, (size_t)(url + length - start)));

    connection->http->path = url + length;
    return request(connection, authority, is_secure ? HTTPS_DEFAULT_PORT : HTTP_DEFAULT_PORT);
}

static enum step route(struct connection *connection)
{
    return streq(connection->http->request.method, "CONNECT") ? request_tunnel(connection)
                                                              : request_url(connection);
}

enum step http_proxy_start(struct connection *connection)
{
    return http_start(connection, route);
}

static enum step route_redirected(struct connection *connection)
{
    struct http *http = connection->http;

    http->path = message_target(&http->request);
    http->is_reused &= connection->server.source != NULL;
    if (*http->path != '/')
        return connection_refuse(connection, REFUSAL_MALFORMED,
                                 "the request's target is not a path");
    return connection_request(connection);
}

enum step http_proxy_start_redirected(struct connection *connection)
{
    connection->front = &redirected_front;
    return http_start(connection, route_redirected);
}
