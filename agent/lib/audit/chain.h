/* Each record carries a digest of itself and of the one before. docs/audit.md has
 * the formula. Pure. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CHAIN_SIZE 65 /* SHA-256 in hex, with its final zero */

struct chain_link {
    uint64_t number, time;
    uint64_t from; /* the number of the last record with a digest, or 0 */
    char content[CHAIN_SIZE];
};

/* The digest of a record's fields, each NAME=VALUE. Sorts them. */
void chain_digest_fields(char **fields, size_t count, char content[CHAIN_SIZE]);

/* `before` is that last record's digest, or empty. It may be the same array as `chain`. */
void chain_extend(const char *before, const struct chain_link *link, char chain[CHAIN_SIZE]);
