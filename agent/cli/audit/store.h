/*
 * Memory that is freed all at once. An account decides how many programs a session has, so all but
 * the first few megabytes are mapped from a nameless file in $TMPDIR, or else /var/tmp.
 */
#pragma once

#include <stddef.h>

/* Starts as STORE_EMPTY. */
struct store {
    int fd;
    size_t file_size;
    struct store_chunk *chunk; /* the latest */
};

#define STORE_EMPTY \
    { \
        .fd = -1 \
    }

/* Sets *block to zeroed memory. Fails if the file cannot be made, or cannot grow. */
int store_take(struct store *store, size_t size, void **block);
void store_done(struct store *store);

const char *store_folder(void);
