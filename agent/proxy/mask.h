/* For one request and its response: puts real values in on the way out, and takes them out again.
 */
#pragma once

#include "agent/proxy/connection.h"
#include "agent/proxy/parse/fields.h"

struct mask;

/*
 * Gives NULL if the connection's destination gets no secret; all calls accept that. Without
 * `injects` only the response is masked. Each use is recorded before the value is sent.
 */
struct mask *mask_new(const struct connection *connection, const char *method, bool injects);
void mask_free(struct mask *mask);

/* Whether a request that names this authority, which may be NULL, is for the destination. */
bool mask_is_for(const struct connection *connection, const char *authority);

/*
 * These change the fields or the piece in place. After a failure the request must not be sent.
 * Trailers come straight after the body's last piece.
 */
int mask_request_head(struct mask *mask, struct buffer *fields);
void mask_request_body(struct mask *mask, struct buffer *piece, bool is_last);
int mask_request_trailers(struct mask *mask, struct buffer *fields);
void mask_response_text(struct mask *mask, struct buffer *text);
void mask_response_fields(struct mask *mask, struct buffer *fields);
void mask_response_body(struct mask *mask, struct buffer *piece, bool is_last);

/* The secrets that the request may get, or NULL. */
const json_t *mask_usable_secrets(const struct mask *mask);
/* What is left of the request goes as it is. The response is masked all the same. */
void mask_stop_injecting(struct mask *mask);
