#include "agent/lib/reader/twins.h"

#include "agent/lib/reader/reader.h"

#include <sys/mman.h>

#define TWINS_WINDOW 32768
#define FNV_START UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)
#define DIGESTED_MAX 256 /* less than is left of a field that was cut */

struct twins_entry {
    uint64_t number, digest;
};

/* Copies have their own table: journald may store a twin long afterwards. */
struct twins {
    struct twins_entry copies[TWINS_WINDOW], others[TWINS_WINDOW];
};

/* Mapped, so that a short query pays only for the pages that it touches. */
struct twins *twins_new(void)
{
    void *twins = mmap(NULL, sizeof(struct twins), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return twins == MAP_FAILED ? NULL : twins;
}

void twins_free(struct twins *twins)
{
    if (twins)
        munmap(twins, sizeof(*twins));
}

static uint64_t mix(uint64_t digest, const char *text)
{
    for (size_t i = 0; text[i] && i < DIGESTED_MAX; i++)
        digest = (digest ^ (unsigned char)text[i]) * FNV_PRIME;
    return digest;
}

static bool is_same(struct twins_entry a, struct twins_entry b)
{
    return a.number == b.number && a.digest == b.digest;
}

/* The message counts too, since numbers start again if /run/paddock is removed. */
bool twins_is_second(struct twins *twins, const json_t *record)
{
    uint64_t boot = mix(FNV_START, reader_text(record, "_BOOT_ID"));
    const struct twins_entry entry = {reader_number(record, "PADDOCK_SEQ"),
                                      mix(boot, reader_text(record, "MESSAGE"))};
    size_t slot = (boot + entry.number) % TWINS_WINDOW;
    bool is_copy = json_object_get(record, "PADDOCK_COPY") != NULL;

    if (entry.number == 0)
        return false;
    if (is_same(twins->copies[slot], entry) || (is_copy && is_same(twins->others[slot], entry)))
        return true;
    (is_copy ? twins->copies : twins->others)[slot] = entry;
    return false;
}
