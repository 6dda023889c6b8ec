/* The CA with which the worker terminates TLS, and the reading of files that the policy names. */
#pragma once

#include "managed/settings.h"

/*
 * The text of a regular file of up to 1 MiB, which the caller frees. When root reads it, it and its
 * folders must be root's and writable by nobody else; and if it `is_secret`, readable by nobody
 * else.
 */
int authority_read_file(const char *path, bool is_secret, char **text, char **error);

/* A new `tls` object for the rules: from tlsTerminate, or with the account's own CA. */
int authority_describe(int state_fd, const char *account, const struct settings *settings,
                       json_t **tls, char **error);
