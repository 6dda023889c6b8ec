#include "agent/lib/audit/ssh_key.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/sha.h"

#include <arpa/inet.h>
#include <nettle/base64.h>

#define CERTIFICATE "-cert-v01@openssh.com"
#define SERIAL_AND_TYPE_SIZE 12

/* Gives what follows that many of ssh's strings, or the end. */
static const uint8_t *skip(const uint8_t *at, const uint8_t *end, unsigned count)
{
    for (uint32_t length; count > 0; count--, at += sizeof(length) + ntohl(length)) {
        if (end - at < (ptrdiff_t)sizeof(length))
            return end;
        memcpy(&length, at, sizeof(length));
        if (ntohl(length) > (size_t)(end - at) - sizeof(length))
            return end;
    }
    return at;
}

/* A certificate has the fingerprint of its key, whose parts lie between a nonce and a serial
 * number. */
static void read_certificate(const char *type, const uint8_t *at, const uint8_t *end,
                             struct sha256_ctx *hash, struct ssh_key *key)
{
    bool is_token = starts_with(type, "sk-");
    unsigned parts = (strstr(type, "ed25519") ? 1 : strstr(type, "dss") ? 4 : 2) + is_token;
    const uint8_t *start = skip(at, end, 2), *rest = skip(start, end, parts);
    char plain[128];
    int length = snprintf(plain, sizeof(plain), "%.*s%s", (int)(strlen(type) - strlen(CERTIFICATE)),
                          type, is_token ? "@openssh.com" : "");

    sha256_update(hash, sizeof(uint32_t), (const uint8_t *)&(uint32_t){htonl(length)});
    sha256_update(hash, length, (const uint8_t *)plain);
    sha256_update(hash, rest - start, start);
    if (end - rest > SERIAL_AND_TYPE_SIZE + (ptrdiff_t)sizeof(uint32_t)) {
        at = rest + SERIAL_AND_TYPE_SIZE;
        snprintf(key->identity, sizeof(key->identity), "%.*s",
                 (int)(skip(at, end, 1) - at - sizeof(uint32_t)), at + sizeof(uint32_t));
    }
}

struct ssh_key ssh_key_describe(const char *authentications)
{
    const char *line = authentications ? strstr(authentications, "publickey ") : NULL;
    CLEANUP(freep) uint8_t *blob = NULL;
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct base64_decode_ctx decoder;
    struct ssh_key key = {""};
    struct sha256_ctx hash;
    char type[64];
    size_t size;
    int start;

    if (!line || sscanf(line, "publickey %63s %n", type, &start) != 1)
        return key;
    blob = allocate(size = strcspn(line += start, " \n"), 1);
    base64_decode_init(&decoder);
    if (!base64_decode_update(&decoder, &size, blob, size, line))
        return key;
    sha256_init(&hash);
    if (strstr(type, CERTIFICATE))
        read_certificate(type, blob, blob + size, &hash, &key);
    else
        sha256_update(&hash, size, blob);
    sha256_finish(&hash, digest);
    base64_encode_raw(stpcpy(key.fingerprint, "SHA256:"), sizeof(digest), digest);
    *strchrnul(key.fingerprint, '=') = '\0';
    return key;
}
