#include "agent/lib/reader/duplicates.h"

#include "agent/lib/cleanup.h"
#include "agent/lib/reader/fields.h"

#define DUPLICATES_WINDOW 32768
#define FNV_START UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)
#define DIGESTED_MAX 256 /* less than is left of a field that was cut */

struct duplicates_entry {
    uint64_t number, digest;
};

/* Copies have their own table: journald may store the original long afterwards. */
struct duplicates {
    struct duplicates_entry copies[DUPLICATES_WINDOW], others[DUPLICATES_WINDOW];
};

/* calloc() maps a block of this size, so a short query pays only for the pages that it touches. */
struct duplicates *duplicates_new(void)
{
    return allocate(1, sizeof(struct duplicates));
}

static uint64_t mix(uint64_t digest, const char *text)
{
    for (size_t i = 0; text[i] && i < DIGESTED_MAX; i++)
        digest = (digest ^ (unsigned char)text[i]) * FNV_PRIME;
    return digest;
}

static bool is_same(struct duplicates_entry a, struct duplicates_entry b)
{
    return a.number == b.number && a.digest == b.digest;
}

/* The message counts too, since numbers start again if /run/paddock is removed. */
bool duplicates_seen(struct duplicates *duplicates, const json_t *record)
{
    uint64_t boot = mix(FNV_START, reader_text(record, "_BOOT_ID"));
    const struct duplicates_entry entry = {reader_number(record, "PADDOCK_SEQ"),
                                           mix(boot, reader_text(record, "MESSAGE"))};
    size_t slot = (boot + entry.number) % DUPLICATES_WINDOW;
    bool is_copy = json_object_get(record, "PADDOCK_COPY") != NULL;

    if (entry.number == 0)
        return false;
    if (is_same(duplicates->copies[slot], entry) ||
        (is_copy && is_same(duplicates->others[slot], entry)))
        return true;
    (is_copy ? duplicates->copies : duplicates->others)[slot] = entry;
    return false;
}
