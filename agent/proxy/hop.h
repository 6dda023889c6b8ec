/* The proxy that allowed connections go through, if the policy names one. */
#pragma once

#include "agent/proxy/connection.h"

#define HOP_CREDENTIAL_MAX 255

enum hop_kind {
    HOP_NONE,
    HOP_HTTP,
    HOP_SOCKS,
};

struct hop {
    enum hop_kind kind;
    struct domain_host host;
    uint16_t port;
    char user[HOP_CREDENTIAL_MAX + 1], password[HOP_CREDENTIAL_MAX + 1];
    unsigned stage; /* of the handshake */
};

/* Gives -EINVAL if the policy's proxy cannot be used. */
int hop_choose(const struct rules *rules, bool prefer_socks, struct hop *hop);

/* Adds the Proxy-Authorization field, if there is a user. */
void hop_authorize(const struct hop *hop, struct buffer *out);

/*
 * Asks the proxy at the server's end for a tunnel. Gives -EAGAIN until it is there; after another
 * error *problem is a static text. Nothing that the proxy says reaches the sandbox.
 */
int hop_shake_hands(struct hop *hop, struct connection *connection, const char **problem);
