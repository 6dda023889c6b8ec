#include "agent/lib/audit/chain.h"

#include "agent/lib/sha.h"
#include "agent/lib/text.h"

#include <inttypes.h>
#include <nettle/base16.h>

static void digest_texts(char *const *texts, size_t count, char hex[CHAIN_SIZE])
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct sha256_ctx hash;

    sha256_init(&hash);
    for (size_t i = 0; i < count; i++)
        sha256_update(&hash, strlen(texts[i]) + 1, (const uint8_t *)texts[i]);
    sha256_finish(&hash, digest);
    base16_encode_update(hex, sizeof(digest), digest);
    hex[CHAIN_SIZE - 1] = '\0';
}

void chain_digest_fields(char **fields, size_t count, char content[CHAIN_SIZE])
{
    if (count > 0)
        qsort(fields, count, sizeof(*fields), compare_texts);
    digest_texts(fields, count, content);
}

void chain_extend(const char *before, const struct chain_link *link, char chain[CHAIN_SIZE])
{
    CLEANUP(freep)
    char *text = text_format("%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %s", before, link->from,
                             link->number, link->time, link->content);

    digest_texts(&text, 1, chain);
}
