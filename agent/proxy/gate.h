/*
 * The verdict on one HTTP request, and its record. HTTP/1 and HTTP/2 both put each request through
 * a gate before any of it goes to the server.
 */
#pragma once

#include "agent/proxy/connection.h"
#include "agent/proxy/parse/answer.h"

struct gate;

struct gate_request {
    const char *method, *target;
    const struct buffer *fields;
    struct buffer *body; /* what has been held back so far; the gate may empty it */
    bool is_whole;
    bool names_destination; /* its Host, and all else that names a site, is the connection's */
    bool upgrades;
};

struct gate *gate_new(struct connection *connection);
/* Writes the record, if that is still due. Accepts NULL. */
void gate_free(struct gate *gate);

/*
 * Gives 0 once the request may go. After -EAGAIN, call again as the body grows. After -EINPROGRESS,
 * read no more of it, and call again when the connection is next run. -EACCES comes with an answer,
 * whose body the caller clears.
 */
int gate_admit(struct gate *gate, const struct gate_request *request, struct http_answer *answer);

/* These change the fields in place. */
void gate_filter_request(const struct gate *gate, struct buffer *fields);
void gate_filter_response(const struct gate *gate, struct buffer *fields);

/* For the record. It is written once it has both the whole body and a final status. */
void gate_note_body(struct gate *gate, size_t size, bool is_last);
void gate_note_status(struct gate *gate, unsigned status);

/* Whether today's rules allow all requests that are under way. If not, it records that. */
bool gates_still_allow(const struct connection *connection);

/* Takes a CHANNEL_VERDICT packet. Gives whether it was for a request of this connection. */
bool gates_hear(const struct connection *connection, const struct channel_packet *packet);
