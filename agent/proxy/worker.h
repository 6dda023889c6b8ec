/* The worker's state. It serves one account, from one thread. */
#pragma once

#include "managed/network_rules.h"

#include "agent/lib/rate.h"
#include "agent/proxy/parse/http2.h"

#include <sys/queue.h>
#include <systemd/sd-event.h>

/* The limits, which docs/network.md states. */
#define WORKER_CONNECTIONS_MAX 2000
#define WORKER_HANDSHAKE_SECONDS 10 /* for a request's head, a SOCKS request or a TLS hello */
#define WORKER_HTTP2_BYTES ((size_t)256 << 20) /* that all HTTP/2 streams hold together */
#define WORKER_HTTP2_WINDOWS ((size_t)4 << 20) /* by which their windows grow together */
#define WORKER_DIAL_SECONDS 30
#define WORKER_IDLE_SECONDS 60 /* of a connection between requests, and of the worker itself */

struct worker {
    sd_event *event;
    struct rules *rules;
    struct tls_context *tls_context;
    struct resolver *resolver;
    struct neighbours *neighbours;
    struct names *names;
    int pipe[2]; /* for splice(); empty between steps, so that all tunnels share it */
    LIST_HEAD(, connection) connections;
    size_t n_connections;
    size_t connections_max; /* lower than the limit if descriptors are short */
    struct http2_room http2_room;
    sd_event_source *idle;
    bool retired;
};

/* Starts the wait after which a worker with no connection exits. */
void worker_note_activity(struct worker *worker);
