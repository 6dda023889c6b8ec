#include "managed/digest.h"

#include "agent/lib/cleanup.h"

#include <openssl/sha.h>
#include <stdio.h>

int digest_text(const char *text, char digest[DIGEST_SIZE])
{
    unsigned char bytes[SHA256_DIGEST_LENGTH];

    if (!SHA256((const unsigned char *)text, strlen(text), bytes))
        return -ENOTSUP;
    for (size_t i = 0; i < sizeof(bytes); i++)
        snprintf(digest + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

int digest_json(const json_t *value, char digest[DIGEST_SIZE])
{
    CLEANUP(freep) char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);

    return text ? digest_text(text, digest) : -ENOMEM;
}
