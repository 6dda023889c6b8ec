/* One request and its response, streamed between the two ends in bounded memory. */
#pragma once

#include "agent/proxy/connection.h"
#include "agent/proxy/mask.h"
#include "agent/proxy/parse/answer.h"
#include "agent/proxy/parse/message.h"

#define HTTP_DEFAULT_PORT 80
#define HTTPS_DEFAULT_PORT 443

struct http {
    struct message request, response;
    const char *path;   /* points into the request */
    bool has_answered;  /* the client has the start of the final response */
    bool is_reused;     /* the server's end has served an earlier request */
    struct buffer held; /* a body that waits for a verdict or a signature */
    bool is_held;       /* some of the request's body has been read into that */
    struct gate *gate;
    bool is_secure; /* the client has left TLS to the proxy */
    struct mask *mask;
    bool is_inside;     /* of a tunnel: the request is for the server as it stands */
    struct front front; /* and this is the connection's */
    step_fn *route;     /* finds the destination of a request whose head has been read */
    step_fn *next;      /* reads the next request */
};

/* Sends the request whose head has been read. */
enum step exchange_start(struct connection *connection);

/* Queues an answer in the server's place, after which the connection must end. */
void exchange_write_answer(struct connection *connection, struct http_answer *answer);
