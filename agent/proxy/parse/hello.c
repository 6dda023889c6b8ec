#include "agent/proxy/parse/hello.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/cursor.h"

#define RECORD_FIRST_TYPE 20
#define RECORD_HANDSHAKE 22
#define RECORD_LAST_TYPE 24
#define VERSION_MAJOR 3
#define CLIENT_HELLO 1
#define RANDOM_SIZE 32
#define EXTENSION_SERVER_NAME 0
#define EXTENSION_ALPN 16
#define NAME_TYPE_HOST 0

static bool read_server_name(struct cursor extension, struct domain_host *name)
{
    struct cursor list = cursor_counted(&extension, 2);
    uint32_t type = cursor_number(&list, 1);
    struct cursor text = cursor_counted(&list, 2);

    return text.left > 0 && type == NAME_TYPE_HOST && list.left == 0 && extension.left == 0 &&
           domain_host_parse((const char *)text.data, text.left, name) == 0;
}

static unsigned read_protocols(struct cursor extension)
{
    unsigned protocols = 0;

    for (struct cursor list = cursor_counted(&extension, 2); list.left > 0;) {
        struct cursor name = cursor_counted(&list, 1);

        if (name.left == strlen("http/1.1") && memcmp(name.data, "http/1.1", name.left) == 0)
            protocols |= HELLO_HTTP1;
        if (name.left == strlen("h2") && memcmp(name.data, "h2", name.left) == 0)
            protocols |= HELLO_HTTP2;
    }
    return protocols;
}

static enum hello_kind read_body(struct cursor body, struct domain_host *name, unsigned *protocols)
{
    enum hello_kind kind = HELLO_NAMELESS;

    cursor_take(&body, 2 + RANDOM_SIZE);
    cursor_counted(&body, 1); /* session */
    cursor_counted(&body, 2); /* cipher suites */
    cursor_counted(&body, 1); /* compression */
    if (body.left == 0)
        return body.fell_short ? HELLO_MALFORMED : kind;

    struct cursor extensions = cursor_counted(&body, 2);
    while (extensions.left > 0) {
        uint32_t type = cursor_number(&extensions, 2);
        struct cursor extension = cursor_counted(&extensions, 2);

        if (type == EXTENSION_ALPN)
            *protocols = read_protocols(extension);
        if (type != EXTENSION_SERVER_NAME)
            continue;
        if (kind == HELLO_NAMED || !read_server_name(extension, name))
            return HELLO_MALFORMED;
        kind = HELLO_NAMED;
    }
    return extensions.fell_short || body.left > 0 ? HELLO_MALFORMED : kind;
}

static enum hello_kind read_records(const void *data, size_t size, struct domain_host *name,
                                    unsigned *protocols)
{
    struct cursor input = {data, size < HELLO_SIZE_MAX ? size : HELLO_SIZE_MAX};
    uint8_t joined[HELLO_SIZE_MAX];
    size_t length = 0;

    if ((size > 0 && (input.data[0] < RECORD_FIRST_TYPE || input.data[0] > RECORD_LAST_TYPE)) ||
        (size > 1 && input.data[1] != VERSION_MAJOR))
        return HELLO_NOT_TLS;
    for (;;) {
        uint32_t type = cursor_number(&input, 1);

        cursor_take(&input, 2);

        struct cursor fragment = cursor_counted(&input, 2);
        if (input.fell_short)
            return size < HELLO_SIZE_MAX ? HELLO_INCOMPLETE : HELLO_MALFORMED;
        if (type != RECORD_HANDSHAKE || fragment.left == 0)
            return HELLO_MALFORMED;
        memcpy(joined + length, fragment.data, fragment.left);
        length += fragment.left;

        struct cursor handshake = {joined, length};
        if (cursor_number(&handshake, 1) != CLIENT_HELLO)
            return HELLO_MALFORMED;

        struct cursor body = cursor_counted(&handshake, 3);
        if (!body.fell_short)
            return read_body(body, name, protocols);
    }
}

enum hello_kind hello_read(const void *data, size_t size, struct domain_host *name)
{
    return read_records(data, size, name, &(unsigned){0});
}

unsigned hello_protocols(const void *data, size_t size)
{
    struct domain_host name;
    unsigned protocols = 0;

    read_records(data, size, &name, &protocols);
    return protocols;
}
