#include "managed/digest.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/sha.h"

#include <nettle/base16.h>

void digest_text(const char *text, char digest[DIGEST_SIZE])
{
    uint8_t bytes[SHA256_DIGEST_SIZE];
    struct sha256_ctx hash;

    sha256_init(&hash);
    sha256_update(&hash, strlen(text), (const uint8_t *)text);
    sha256_finish(&hash, bytes);
    base16_encode_update(digest, sizeof(bytes), bytes);
    digest[2 * sizeof(bytes)] = '\0';
}

int digest_json(const json_t *value, char digest[DIGEST_SIZE])
{
    CLEANUP(freep) char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);

    if (text)
        digest_text(text, digest);
    return text ? 0 : -ENOMEM;
}
