/*
 * An AWS secret key is never sent: it signs. A client inside signs with the placeholder, and the
 * worker signs again with the real key. `secrets` are those for the request's host, or NULL.
 */
#pragma once

#include "agent/proxy/parse/sigv4.h"

#include <jansson.h>

/* The most of a body that is held back, for a client that does not give its hash. */
#define AWS_BODY_MAX ((size_t)16 << 20)

enum aws_kind {
    AWS_NONE,     /* it names no masked key id */
    AWS_SIGNED,   /* and the request's payload is set, unless the body must be hashed */
    AWS_REFUSED,  /* it cannot be signed again */
    AWS_UNCHANGED /* the same, and the policy lets it go with its placeholders */
};

/* Whether any of them is part of an AWS credential. */
bool aws_is_among(const json_t *secrets);

/* With AWS_REFUSED, *shape is the field of sandbox.credentials.sigv4 that says so. */
enum aws_kind aws_classify(const json_t *secrets, struct sigv4_request *request,
                           const char **shape);

/*
 * Checks the client's signature, and replaces it in `outgoing` with one for `injected`: the
 * request's fields with their real values. Gives the name of the secret key, or NULL if no
 * placeholder has made that signature.
 */
const char *aws_sign_again(const json_t *secrets, const struct sigv4_request *request,
                           const struct buffer *injected, struct buffer *outgoing);
