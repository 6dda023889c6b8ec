#include "managed/gitindex.h"

#include <string.h>

#define HEADER_SIZE 12
#define STAT_SIZE 40
#define SHA1_SIZE 20
#define SHA256_SIZE 32
#define ASSUME_VALID 0x8000
#define EXTENDED 0x4000
#define SKIP_WORKTREE 0x4000 /* among the extended flags */
#define NAME_LENGTH 0xfff

static uint32_t number(const unsigned char *at, size_t size)
{
    uint32_t value = 0;

    while (size-- > 0)
        value = value << 8 | *at++;
    return value;
}

/* Version 4 says how much to drop from the end of the path before. Gives how much of it stays. */
static size_t read_kept(const struct gitindex *index, const unsigned char **at)
{
    size_t dropped = 0, length = strlen(index->path);

    while (*at < index->end && dropped <= length) {
        dropped = dropped << 7 | (**at & 0x7f);
        if (!(*(*at)++ & 0x80))
            return dropped <= length ? length - dropped : PATH_MAX;
        dropped++;
    }
    return PATH_MAX;
}

bool gitindex_next(struct gitindex *index)
{
    const unsigned char *entry = index->at, *name, *nul;
    size_t fixed = STAT_SIZE + index->hash_size + 2, kept = 0, length;
    uint32_t flags, more = 0;

    if (index->left == 0 || (size_t)(index->end - entry) < fixed + 2)
        return false;
    name = entry + fixed;
    flags = number(name - 2, 2);
    if (flags & EXTENDED) {
        more = number(name, 2);
        name += 2;
    }
    if (index->version == 4)
        kept = read_kept(index, &name);
    if (!(nul = memchr(name, 0, index->end - name)) || (length = kept + (nul - name)) >= PATH_MAX ||
        length == 0 || length != (flags & NAME_LENGTH))
        return false;
    memcpy(index->path + kept, name, nul - name + 1);
    index->seconds = number(entry + 8, 4);
    index->nanoseconds = number(entry + 12, 4);
    index->mode = number(entry + 24, 4);
    index->size = number(entry + 36, 4);
    index->is_unchecked = (flags & ASSUME_VALID) || (more & SKIP_WORKTREE);
    length = index->version == 4 ? nul + 1 - entry : (nul - entry + 8) & ~7;
    index->at = length <= (size_t)(index->end - entry) ? entry + length : index->end;
    index->left--;
    return true;
}

/* The file does not name its hash function, but only one size fits its first entry. */
void gitindex_open(struct gitindex *index, const void *bytes, size_t size)
{
    const unsigned char *start = bytes;
    struct gitindex trial;

    *index = (struct gitindex){0};
    if (size < HEADER_SIZE || memcmp(start, "DIRC", 4) != 0 || number(start + 4, 4) - 2 > 2)
        return;
    trial = *index = (struct gitindex){start + HEADER_SIZE, start + size, number(start + 4, 4),
                                       number(start + 8, 4), SHA1_SIZE};
    if (!gitindex_next(&trial))
        index->hash_size = SHA256_SIZE;
}
