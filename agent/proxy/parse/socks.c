#include "agent/proxy/parse/socks.h"

#include "agent/lib/cursor.h"

enum address_type {
    TYPE_IPV4 = 1,
    TYPE_NAME = 3,
    TYPE_IPV6 = 4,
};

int socks_read_greeting(const void *data, size_t size, enum socks_method *method)
{
    struct cursor input = {data, size};
    uint32_t version = cursor_number(&input, 1);
    struct cursor methods = cursor_counted(&input, 1);

    if (size > 0 && version != SOCKS_VERSION)
        return -EBADMSG;
    if (input.fell_short)
        return -EAGAIN;
    *method =
        memchr(methods.data, SOCKS_NO_PASSWORD, methods.left) ? SOCKS_NO_PASSWORD : SOCKS_NO_METHOD;
    return (int)(size - input.left);
}

static void read_host(uint32_t type, struct cursor bytes, struct socks_message *message)
{
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};

    message->has_valid_host = true;
    if (type != TYPE_NAME) {
        memcpy(address.s6_addr + sizeof(address) - bytes.left, bytes.data, bytes.left);
        domain_host_from_address(&address, &message->host);
    } else if (domain_host_parse((const char *)bytes.data, bytes.left, &message->host) < 0) {
        message->has_valid_host = false;
        for (size_t i = 0; i < bytes.left && i < DOMAIN_NAME_MAX; i++)
            message->host.name[i] = (char)(bytes.data[i] ? bytes.data[i] : '?');
    }
}

int socks_read_message(const void *data, size_t size, struct socks_message *message)
{
    struct cursor input = {data, size};
    uint32_t version = cursor_number(&input, 1), code = cursor_number(&input, 1);
    uint32_t type = cursor_number(&input, 2); /* after a reserved zero */

    if (input.fell_short)
        return -EAGAIN;
    if (version != SOCKS_VERSION || (type != TYPE_IPV4 && type != TYPE_NAME && type != TYPE_IPV6))
        return -EBADMSG;

    struct cursor host = type == TYPE_NAME ? cursor_counted(&input, 1)
                                           : cursor_take(&input, type == TYPE_IPV4 ? 4 : 16);
    uint32_t port = cursor_number(&input, 2);
    if (input.fell_short)
        return -EAGAIN;
    *message = (struct socks_message){.code = (uint8_t)code, .port = (uint16_t)port};
    read_host(type, host, message);
    return (int)(size - input.left);
}

void socks_write_message(struct buffer *out, uint8_t code, const struct domain_host *host,
                         uint16_t port)
{
    buffer_add(out, (uint8_t[]){SOCKS_VERSION, code, 0}, 3);
    if (!host) {
        buffer_add(out, (uint8_t[5]){TYPE_IPV4}, 5);
    } else if (!host->is_address) {
        buffer_add(out, (uint8_t[]){TYPE_NAME, (uint8_t)strlen(host->name)}, 2);
        buffer_add(out, host->name, strlen(host->name));
    } else if (IN6_IS_ADDR_V4MAPPED(&host->address)) {
        buffer_add(out, (uint8_t[]){TYPE_IPV4}, 1);
        buffer_add(out, &host->address.s6_addr[12], 4);
    } else {
        buffer_add(out, (uint8_t[]){TYPE_IPV6}, 1);
        buffer_add(out, &host->address, sizeof(host->address));
    }
    buffer_add(out, (uint8_t[]){port >> 8, port & 0xff}, 2);
}
