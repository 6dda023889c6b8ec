/* For one request and its response: puts real values in on the way out, and takes them out again.
 */
#pragma once

#include "agent/proxy/connection.h"
#include "agent/proxy/parse/message.h"

struct mask;

/*
 * Gives NULL if the connection's destination gets no secret; all calls accept that. Without
 * `injects` only the response is masked. Each use is recorded before the value is sent.
 */
struct mask *mask_new(const struct connection *connection, bool injects);
void mask_free(struct mask *mask);

/* Adds a line of the request's head to `out`. After a failure the request must not be sent. */
int mask_request_field(struct mask *mask, const struct message_field *field, struct buffer *out);

/* These change the message or the piece in place. */
void mask_request_body(struct mask *mask, struct buffer *piece, bool is_last);
void mask_response_head(struct mask *mask, struct message *response);
void mask_response_body(struct mask *mask, struct buffer *piece, bool is_last);
