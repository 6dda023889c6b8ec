/* What a request's head says besides its method and path. Pure. */
#pragma once

#include "agent/proxy/parse/buffer.h"

#include <stdbool.h>

/* Whether two names of fields are one to a server that folds case, "-", "_" and ".". */
bool head_names_are_alike(const char *a, const char *b);

/* Whether it asks the server to act on another method than its own. */
bool head_overrides_method(const char *target, const struct buffer *fields);

/* Whether it does so for another path or host. */
bool head_overrides_place(const struct buffer *fields);

/* Whether its body is JSON in UTF-8, as it stands. */
bool head_has_plain_json(const struct buffer *fields);

bool head_has_encoding(const struct buffer *fields);

/* Moves *query, which starts as a target, to its next parameter. The caller frees the decoded name.
 */
char *head_next_parameter(const char **query, const char **value);

enum head_start {
    HEAD_UNCLEAR, /* until more has come */
    HEAD_HTTP,
    HEAD_OTHER,
};

/* Whether even a lenient server could take a connection's first bytes for an HTTP request. */
enum head_start head_classify(const char *data, size_t size);
