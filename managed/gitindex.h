/* Reads the entries of git's index, versions 2 to 4. It trusts none of the bytes. Pure. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct gitindex {
    const unsigned char *at, *end;
    uint32_t version, left;
    size_t hash_size;

    /* The entry, as git last saw its file. */
    char path[PATH_MAX];
    uint32_t seconds, nanoseconds, mode, size;
    bool is_unchecked; /* git does not look at the file */
};

/* The bytes stay the caller's. If they are no index, there is no entry. */
void gitindex_open(struct gitindex *index, const void *bytes, size_t size);

/* False at the end, and at the first entry that is malformed. */
bool gitindex_next(struct gitindex *index);
