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
    pid_t origin;              /* in a task, who is behind a caller from outside; or 0 */
    struct wire_message input; /* the request, until another message is awaited */
    struct wire_message output;
    size_t input_limit;
    sd_event_source *io;
    sd_event_source *deadline;
    connection_fn *on_message; /* for the next whole message; without it, any input ends things */
    connection_fn *on_close, *on_session_end;
    TAILQ_ENTRY(connection) queue;
    connection_fn *step; /* while it is parked, what goes on with it */
    uint64_t asked_at;   /* when its request came, or was approved */
    bool unread;         /* the request has yet to come */
    bool is_approver;

    /* Where the caller is, as the kernel tells it: admission.c. */
    int process; /* its folder in /proc, or -1 */
    char *directory;
    bool moved; /* the directory is the first workspace, in place of the home directory */

    bool may_move;

    struct verdict {
        struct wire_message message; /* the session process's, and so not to be trusted */
        unsigned asked;              /* the start_flags of its job */
        int result;
        char *error;
    } verdict;
    bool is_patient;   /* it has been told that the limits may take long */
    bool is_limited;   /* paddock-limit has run for it, */
    char *limit_error; /* and failed */

    connection_fn *on_leave;   /* withdraws the next */
    struct approval *approval; /* while it waits for one */
    bool approved;
    bool covers; /* it runs by an approval, so the programs that it starts need none */

    /* A session or a command that has begun. */
    char session[SD_ID128_STRING_MAX];
    char id[SD_ID128_STRING_MAX];
    bool is_probe;                     /* of `paddock doctor` */
    char digest[65];                   /* of its settings, or empty */
    char *service, *unit, *login_user; /* of a session that it has opened; each may be NULL */
    pid_t leader;                      /* its descendants belong to the session */
    int failure;                       /* the monitor's channel, or -1 */
    ino_t view;                        /* 0 if it is unconfined */
    char *command;
    uint64_t denials, memory_kills; /* as counted at its start */
    sd_event_source *monitor;
};

/* Takes the descriptor. With `vet` it is an approver's, which that is to let in or close. */
void connection_accept(struct broker *broker, int fd, pid_t origin, connection_fn *vet);

/* Lets one in. */
void connection_read_request(struct connection *connection);

/* Frees it. So do the three below, when they fail or have nothing to wait for. */
void connection_close(struct connection *connection);

/* Sends the answer, which it takes. Then it closes, unless on_close is set. */
void connection_answer(struct connection *connection, struct wire_message *answer);

/* For on_close, if all that is wanted is that it stays open. */
void connection_stay(struct connection *connection);

/* Answers with a report, which it takes and which may be NULL for want of memory. */
void connection_report(struct connection *connection, json_t *report);

/* Says no, with no record. */
void connection_decline(struct connection *connection, const char *reason);

/* Sends a line for stderr ahead of the answer. Seconds, if not 0, is how long that may take. */
void connection_notice(struct connection *connection, const char *text, int seconds);

/* Leaves the socket to a monitor. */
void connection_stop_listening(struct connection *connection);

/* Has `step` go on with it in a later turn, when the broker is not occupied. */
void connection_park(struct connection *connection, connection_fn *step);

/* The same, but after so many microseconds at the latest. */
void connection_park_briefly(struct connection *connection, connection_fn *step, uint64_t patience);

/* Goes on with one that is parked; or with each in turn, until the broker is occupied. */
void connection_resume(struct connection *connection);
void connection_resume_parked(struct broker *broker);

/* Whether any has yet to send its request, or is parked. */
bool connection_any_unanswered(const struct broker *broker);

/* Whether any has a view. A command that has just been admitted may have no process yet. */
bool connection_any_confined(const struct broker *broker);

/* The one that has started this process or one above it, perhaps only by an approval; or NULL. */
const struct connection *connection_above(const struct broker *broker, pid_t pid,
                                          bool only_approved);

/* The working directory of the process with this folder in /proc, or NULL. The caller frees it. */
char *connection_directory_of(int process);

/* Whether root's own `paddock` has started the caller. */
bool connection_is_from_doctor(const struct connection *connection);

/* For the result of audit_record(): no record, no command. */
int connection_check_record(int result, char **error);

#define REQUEST_LENGTH_MAX ((size_t)4 << 20)
