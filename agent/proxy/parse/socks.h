/* SOCKS5 messages (RFC 1928). A reader gives the message's length, -EAGAIN or -EBADMSG. */
#pragma once

#include "agent/proxy/parse/buffer.h"
#include "managed/domain.h"

#define SOCKS_VERSION 5
#define SOCKS_CONNECT 1

enum socks_method {
    SOCKS_NO_PASSWORD = 0,
    SOCKS_PASSWORD = 2,
    SOCKS_NO_METHOD = 0xff,
};

enum socks_status {
    SOCKS_SUCCEEDED = 0,
    SOCKS_FAILED = 1,
    SOCKS_NOT_ALLOWED = 2,
    SOCKS_UNREACHABLE = 4,
    SOCKS_BAD_COMMAND = 7,
};

/* Requests and replies have one form. */
struct socks_message {
    uint8_t code; /* the command, or the status */
    bool has_valid_host;
    struct domain_host host; /* if not valid, the name is the start of what was sent */
    uint16_t port;
};

/* *method is the one to answer with. */
int socks_read_greeting(const void *data, size_t size, enum socks_method *method);
int socks_read_message(const void *data, size_t size, struct socks_message *message);

/* A NULL host is 0.0.0.0. */
void socks_write_message(struct buffer *out, uint8_t code, const struct domain_host *host,
                         uint16_t port);
