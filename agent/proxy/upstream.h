/* The proxy that allowed connections go through, if the policy names one. */
#pragma once

#include "agent/proxy/connection.h"

#define UPSTREAM_CREDENTIAL_MAX 255

enum upstream_kind {
    UPSTREAM_NONE,
    UPSTREAM_HTTP,
    UPSTREAM_SOCKS,
};

/* Its owner wipes it. */
struct upstream {
    enum upstream_kind kind;
    struct domain_host host;
    uint16_t port;
    char user[UPSTREAM_CREDENTIAL_MAX + 1], password[UPSTREAM_CREDENTIAL_MAX + 1];
    unsigned stage; /* of the handshake */
};

/* Gives -EINVAL if the policy's proxy cannot be used. */
int upstream_choose(const struct rules *rules, bool prefer_socks, struct upstream *upstream);

/* For all routes but SOCKS. */
bool upstream_is_http(const struct rules *rules);

/* Adds the Proxy-Authorization field, if there is a user. */
void upstream_authorize(const struct upstream *upstream, struct buffer *out);

/*
 * Asks the proxy at the server's end for a tunnel. Gives -EAGAIN until it is there; after another
 * error *problem is a static text. Nothing that the proxy says reaches the sandbox.
 */
int upstream_handshake(struct upstream *upstream, struct connection *connection,
                       const char **problem);
