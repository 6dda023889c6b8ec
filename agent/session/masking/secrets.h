/*
 * The real values that an account's placeholders stand for: an array of {origin, name, real,
 * placeholder, supplied}, oldest first. A placeholder is random and as long as its value, so
 * swapping one for the other changes no length, in a header or in a stream.
 *
 * A value from a valueFile may also have `former`, the placeholders of its predecessors of other
 * lengths; `place`, by which it is ordered in the file; and `stamp`, the file's state when it was
 * read. Once withdrawn it has an empty `real`, and keeps its placeholders for the next value.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define SECRETS_LENGTH_MIN 6
#define SECRETS_LENGTH_MAX (64 << 10)
#define SECRETS_MAX 256

struct secrets_source {
    const char *origin;  /* identifies the policy's entry */
    const char *name;    /* of the variable or file, for records */
    const char *extract; /* a PCRE2 pattern, or NULL for the whole text */
    bool supplied;       /* from a valueFile, whose new value takes the old one's place */
    bool is_jwt;
    const json_t *claims;    /* the only ones of a JWT to mask, or NULL */
    const char *on_no_match; /* onExtractNoMatch, or NULL */
};

/* For a credential's record, which it points into. */
struct secrets_source secrets_source_of(const json_t *record, const char *origin, const char *name);

/*
 * Replaces the secrets in `text`, and adds them to the list. Gives -ENODATA if the text has to be
 * hidden instead, -EINVAL for a bad pattern, and -ENOMSG if it is an error that nothing matches.
 * *changed is set if the list has, even then.
 */
int secrets_mask(json_t *secrets, const struct secrets_source *source, char *text, bool *changed,
                 char **error);

/* Withdraws the values that a valueFile has supplied. Gives true if there were any. */
bool secrets_withdraw(json_t *secrets, const char *origin);

bool secrets_is_withdrawn(const json_t *secret);
