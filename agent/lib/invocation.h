/* What the shell was given, as text for rules and records. Pure. Callers free every result. */
#pragma once

#define INVOCATION_REDACTED "[redacted]"
#define INVOCATION_HIDDEN '*'

/* The text after -c in bash's arguments, or NULL. argv starts with the shell's name. */
const char *invocation_script(const char *const *argv);
/* Its place in `argv`, or NULL. */
const char *const *invocation_find_script(const char *const *argv);

/* The words, quoted so that a shell would read them back. */
char *invocation_quote(const char *const *words);

/* For bash's arguments: the text after -c and the words that follow, or else all of them. */
char *invocation_describe(const char *const *argv);

/* The values that these variables have, but for very short ones. The texts stay the caller's. */
const char **invocation_secrets(const char *const *names, const char *const *environment);

/* A copy with each of the secrets replaced, and each byte at which the mask has INVOCATION_HIDDEN.
 * The mask may have any length, or be NULL. */
char *invocation_redact(const char *text, const char *const *secrets, const char *mask);
