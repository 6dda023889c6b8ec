#include "managed/digest.h"

#include "agent/base/cleanup.h"

#include <sha2.h>

void digest_text(const char *text, char digest[DIGEST_SIZE])
{
    SHA256Data((const uint8_t *)text, strlen(text), digest);
}

int digest_json(const json_t *value, char digest[DIGEST_SIZE])
{
    CLEANUP(freep) char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);

    if (!text)
        return -ENOMEM;
    digest_text(text, digest);
    return 0;
}
