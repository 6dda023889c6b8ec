/* An argv as one line for a record, without the values of credentials. Pure. */
#pragma once

#include "agent/base/cleanup.h"

/* A shorter value is no secret, and hiding it would garble the record. */
#define ARGV_SECRET_MIN 4
#define ARGV_SECRETS_MAX 256
#define ARGV_REDACTED "[redacted]"

/* Starts zeroed. Owns copies of the values. */
struct argv_secrets {
    char *values[ARGV_SECRETS_MAX];
    size_t count;
};

int argv_secrets_add(struct argv_secrets *secrets, const char *value);
void argv_secrets_clear(struct argv_secrets *secrets);

/* A copy with ARGV_REDACTED in the place of every secret, or NULL. The caller frees it. */
char *argv_redact(const char *text, const struct argv_secrets *secrets);

/* The arguments, redacted and then quoted as for a shell, or NULL. The caller frees it. */
char *argv_format(char *const *arguments, const struct argv_secrets *secrets);
