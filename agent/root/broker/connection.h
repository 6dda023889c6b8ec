/* One caller's connection, from its request to its end. Nothing here blocks. */
#pragma once

#include "agent/lib/message.h"
#include "agent/root/broker/broker.h"

#include <jansson.h>
#include <sys/socket.h>
#include <systemd/sd-id128.h>

struct connection;

typedef void connection_fn(struct connection *connection);

/* Owns everything that it points to, but for the broker. */
struct connection {
    LIST_ENTRY(connection) link;
    struct broker *broker;
    int fd;
    struct ucred peer;
    bool is_approver;
    struct wire_message input; /* the request, until another message is awaited */
    struct wire_message output;
    size_t input_limit;
    sd_event_source *io;
    sd_event_source *deadline;
    connection_fn *on_message; /* for the next whole message; without it, any input ends things */
    connection_fn *on_close;
    bool unread; /* the request has yet to come */

    /* Where the caller is, as the kernel tells it: admission.c. */
    int process; /* its folder in /proc, or -1 */
    char *directory;
    bool moved; /* the directory is the first workspace, in place of the home directory */

    struct approval *approval; /* while it waits for one */
    bool approved;
    bool covers; /* it runs by an approval, so the programs that it starts need none */

    /* A session or a command that has begun. */
    char session[SD_ID128_STRING_MAX];
    char id[SD_ID128_STRING_MAX];
    bool is_probe;    /* of `paddock doctor` */
    char *login_user; /* of a session, or NULL */
    pid_t leader;     /* its descendants belong to the session */
    char digest[65];  /* of its settings, or empty */
    ino_t view;       /* 0 if it is unconfined */
    char *command;
    uint64_t denials, memory_kills; /* as counted at its start */
    sd_event_source *monitor;
    int failure; /* the monitor's channel, or -1 */
};

/* Takes the descriptor. */
void connection_accept(struct broker *broker, int fd, bool is_approver);

/* Frees it. So do the three below, when they fail or have nothing to wait for. */
void connection_close(struct connection *connection);

/* Sends the answer, which it takes. Then it closes, unless on_close is set. */
void connection_answer(struct connection *connection, struct wire_message *answer);

/* Answers with a report, which it takes and which may be NULL for want of memory. */
void connection_report(struct connection *connection, json_t *report);

/* Says no, with no record. */
void connection_decline(struct connection *connection, const char *reason);

/* Sends a line for stderr ahead of the answer. Seconds, if not 0, is how long that may take. */
void connection_notice(struct connection *connection, const char *text, int seconds);

/* Leaves the socket to a monitor. */
void connection_stop_listening(struct connection *connection);

bool connection_any_unread(const struct broker *broker);

/* requests.c: the largest request, and the table that decides on each. */
#define REQUEST_LENGTH_MAX ((size_t)4 << 20)
void request_dispatch(struct connection *connection);

/* The handlers of that table. Each leaves the connection answered, waiting or closed. */
void command_handle(struct connection *connection);
void command_handle_call(struct connection *connection);
void session_handle(struct connection *connection);
void queries_show(struct connection *connection);
void queries_why(struct connection *connection);
void queries_status(struct connection *connection);
void queries_stop(struct connection *connection);
