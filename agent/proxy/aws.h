/*
 * An AWS secret key is never sent: it signs. A client inside signs with the placeholder, and the
 * worker signs again with the real key.
 */
#pragma once

#include "agent/proxy/mask.h"

struct aws_request {
    const char *method, *target;
    const struct buffer *fields; /* as the client sent them */
    const struct buffer *body;   /* what has been held back so far */
    bool is_whole;
};

/*
 * Does what mask_request_head() does to `outgoing`, and signs again if the request names a masked
 * key id. If the signature needs the whole body, it changes nothing and gives -EAGAIN: hold the
 * request back, and call again as the body grows. With -EACCES, *denial says why it must not go.
 */
int aws_mask_head(const struct connection *connection, struct mask *mask,
                  const struct aws_request *request, struct buffer *outgoing,
                  struct rules_decision *denial);

/* For a body that cannot be held back. */
extern const struct rules_decision aws_too_large;
