#include "agent/keys/host_certificate.h"

#include "agent/lib/cleanup.h"

#define SUFFIX "-cert-v01@openssh.com"
#define FOR_A_HOST 2

static const struct key_type {
    const char *name;
    unsigned n_fields;
} key_types[] = {
    {"ssh-ed25519", 1},         {"ssh-rsa", 2},
    {"ecdsa-sha2-nistp256", 2}, {"ecdsa-sha2-nistp384", 2},
    {"ecdsa-sha2-nistp521", 2},
};

static struct cursor next_string(struct cursor *cursor)
{
    return cursor_counted(cursor, sizeof(uint32_t));
}

static uint64_t next_uint64(struct cursor *cursor)
{
    uint64_t high = cursor_number(cursor, sizeof(uint32_t));

    return high << 32 | cursor_number(cursor, sizeof(uint32_t));
}

static bool is_text(struct cursor cursor, const char *text)
{
    return cursor.left == strlen(text) && cursor.data &&
           memcmp(cursor.data, text, cursor.left) == 0;
}

static const struct key_type *find_type(struct cursor name)
{
    for (size_t i = 0; i < COUNT(key_types); i++) {
        struct cursor rest = name;

        if (is_text(cursor_take(&rest, strlen(key_types[i].name)), key_types[i].name) &&
            is_text(rest, SUFFIX))
            return &key_types[i];
    }
    return NULL;
}

bool host_certificate_read(struct cursor blob, uint64_t now, struct host_certificate *certificate)
{
    const struct key_type *type = find_type(next_string(&blob));

    if (!type)
        return false;
    next_string(&blob); /* a nonce */

    struct host_certificate found = {type->name, blob};
    for (unsigned i = 0; i < type->n_fields; i++)
        next_string(&blob);
    found.key_fields.left -= blob.left;
    next_uint64(&blob); /* its serial number */

    uint32_t purpose = cursor_number(&blob, sizeof(uint32_t));
    next_string(&blob); /* its id */
    found.principals = next_string(&blob);

    uint64_t start = next_uint64(&blob), end = next_uint64(&blob);
    struct cursor critical_options = next_string(&blob);
    next_string(&blob); /* extensions */
    next_string(&blob); /* reserved */
    found.authority = next_string(&blob);

    struct cursor signature = next_string(&blob), algorithm = next_string(&signature);
    if (blob.fell_short || blob.left > 0)
        return false;
    /* Those two algorithms use SHA-1. */
    found.is_in_force = purpose == FOR_A_HOST && start <= now && now < end &&
                        critical_options.left == 0 && !is_text(algorithm, "ssh-rsa") &&
                        !is_text(algorithm, "ssh-dss");
    *certificate = found;
    return true;
}
