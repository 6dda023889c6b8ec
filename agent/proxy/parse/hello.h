/* Finds the server name in the first bytes of a tunnel, should they be a TLS ClientHello. */
#pragma once

#include "managed/domain.h"

/* Of the hello with its record headers. */
#define HELLO_SIZE_MAX ((size_t)32 << 10)

enum hello_kind {
    HELLO_INCOMPLETE,
    HELLO_NOT_TLS,
    HELLO_MALFORMED, /* it starts as TLS, and a server might read a name in it that we do not */
    HELLO_NAMELESS,
    HELLO_NAMED,
};

enum hello_protocol {
    HELLO_HTTP1 = 1 << 0,
    HELLO_HTTP2 = 1 << 1,
};

/* Sets *name for HELLO_NAMED. A hello may span records. */
enum hello_kind hello_read(const void *data, size_t size, struct domain_host *name);

/* The hello_protocol flags for what a whole hello offers through ALPN. */
unsigned hello_protocols(const void *data, size_t size);
