/* One request and its response, streamed between the two ends in bounded memory. */
#pragma once

#include "agent/proxy/connection.h"
#include "agent/proxy/mask.h"
#include "agent/proxy/parse/message.h"

#define HTTP_DEFAULT_PORT 80

struct http {
    struct message request, response;
    const char *path;   /* points into the request */
    bool has_answered;  /* the client has the start of the final response */
    bool is_reused;     /* the server's end has served an earlier request */
    struct buffer held; /* a body that waits for its signature */
    struct mask *mask;
    bool is_inside;     /* of a tunnel: the request is for the server as it stands */
    struct front front; /* and this is the connection's */
    step_fn *route;     /* finds the destination of a request whose head has been read */
    step_fn *next;      /* reads the next request */
};

/* Sends the request whose head has been read. */
enum step exchange_start(struct connection *connection);
