/*
 * A connection from the sandbox, as a chain of steps. A front (fronts.c, http_proxy.c) learns
 * where it wants to go, request.c decides, dial.c gets there, and the front takes over again.
 */
#pragma once

#include "agent/proxy/report.h"
#include "agent/proxy/stream.h"
#include "agent/proxy/worker.h"

struct connection;

enum step {
    STEP_WAIT,  /* for an event */
    STEP_AGAIN, /* something changed */
    STEP_CLOSE,
    STEP_ABORT,
};

typedef enum step step_fn(struct connection *connection);

enum refusal {
    REFUSAL_MALFORMED = 400,
    REFUSAL_DENIED = 403,
    REFUSAL_SLOW = 408,
    REFUSAL_TOO_LARGE = 431,
    REFUSAL_UNREACHABLE = 502,
    REFUSAL_BUSY = 503,
};

/* What a connection relays without reading it. */
enum unread {
    UNREAD_NOTHING,
    UNREAD_TLS,
    UNREAD_HTTP, /* or what may be that */
    UNREAD_OTHER,
};

struct front {
    const char *route; /* as records name it */
    step_fn *connected;
    /* Queues the answer. Without this the client sees a reset. */
    void (*refuse)(struct connection *connection, enum refusal refusal, const char *text);
    /* Optional: the request waits for approval under this id. */
    void (*pending)(struct connection *connection, const char *id);
    bool forwards_http; /* an upstream HTTP proxy takes the request itself, with no tunnel */
};

struct connection {
    LIST_ENTRY(connection) link;
    struct worker *worker;
    struct stream client, server;
    const struct front *front;
    step_fn *step;
    step_fn *overdue; /* takes the step's place when the deadline passes */
    sd_event_source *timer, *resume;
    step_fn *once_recorded; /* the next step, while it waits for its record */
    uint32_t report;        /* and the number of its report */

    uint32_t serial; /* in reports; a new one for each server */
    char ends[112];  /* the address and port of the client's socket, and then of its peer */

    struct domain_host host;
    uint16_t port;      /* 0 until there is a destination */
    bool is_host_port;  /* the destination is a shared port of the host's loopback */
    bool is_own;        /* it is the sandbox's own loopback, which needs no rule and no record */
    uint16_t published; /* the host's port, if the "server" has come in through it */
    uint16_t visited;   /* and the port inside */
    bool is_direct;     /* `address` is the destination's, not an upstream proxy's */
    bool knows_request; /* the client has been told the id of a request for approval */
    bool has_address;
    struct in6_addr address;
    struct domain_host server_name; /* from a TLS hello, if it names another host */

    enum unread unread;
    LIST_HEAD(, gate) gates;    /* of the requests that are under way */
    bool via_http_proxy;        /* the server's end is a proxy that expects whole URLs */
    struct buffer proxy_fields; /* and these header lines */

    unsigned protocols;         /* of a terminated tunnel: those that both ends may still take */
    const char *server_problem; /* and why its server could not be verified; static */

    /* The steps' own state. Whoever sets a pointer also says how to let go of it. */
    struct dial *dial;
    void (*cancel_dial)(struct connection *connection);
    struct http *http;
    void (*free_http)(struct http *http);
    struct http2 *http2;
};

/* Takes the socket, and runs the first step. */
void connection_accept(struct worker *worker, int fd, const struct front *front, step_fn *first);

/* The same, but leaves the first step to connection_run(). NULL if it has been turned away. */
struct connection *connection_new(struct worker *worker, int fd, const struct front *front,
                                  step_fn *first);

/* Ends it at once. */
void connection_abort(struct connection *connection);

/* Takes steps until one waits. The connection may be gone afterwards. */
void connection_run(struct connection *connection);

/* The same, given the outcome of a step that the caller has taken. */
void connection_run_from(struct connection *connection, enum step result);

/* Takes the socket as the server's end. */
int connection_open_server(struct connection *connection, int fd);

/* Closes it, and reports the bytes that went each way. */
void connection_close_server(struct connection *connection, bool abort);

/* Goes on with another step. */
enum step connection_continue(struct connection *connection, step_fn *step);

/* The same, once the decision that was just reported is on record. Refuses if it cannot be. */
enum step connection_continue_on_record(struct connection *connection, step_fn *step);

/* 0 seconds takes the deadline away. */
void connection_set_deadline(struct connection *connection, unsigned seconds, step_fn *overdue);

struct rules_decision connection_decide(const struct connection *connection);
struct report_subject connection_subject(const struct connection *connection);

/* What to tell a client that `what` is denied to. The caller frees it. */
char *connection_explain(const struct connection *connection, const char *what,
                         const struct rules_decision *decision);

/* Records a denial, and gives what to tell the client. The caller frees that. */
char *connection_report_denial(const struct connection *connection,
                               const struct report_subject *subject,
                               const struct rules_decision *decision);

/* Records a denial, and tells the client. */
enum step connection_deny(struct connection *connection, const struct report_subject *subject,
                          const struct rules_decision *decision);

/* The same for a destination that is not a host name or address. */
enum step connection_deny_malformed(struct connection *connection, const char *text);

/* Tells the client why not, and ends. */
enum step connection_refuse(struct connection *connection, enum refusal refusal, const char *format,
                            ...) PRINTF_LIKE(3);

/* Refuses because the deadline for a request has passed. */
enum step connection_too_slow(struct connection *connection);

/* Ends once the client has what is queued for it. */
enum step connection_finish(struct connection *connection);

/* Ends the wait of the connections whose reports go up to this number. */
void connections_release(struct worker *worker, uint32_t last, bool recorded);
