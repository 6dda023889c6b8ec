/* The caller's side of a request to the daemon. */
#pragma once

#include "agent/lib/message.h"

/* How long the daemon may stay silent before its first answer. */
#define CALL_PATIENCE_SECONDS 30

/* Shows one line, which is already safe for a terminal. */
typedef void call_notice_fn(const char *text, void *data);

/*
 * Sends the request and reads the answer. Gives the connection, which the caller closes, or a
 * negative errno if the daemon gave no answer. A request with a WIRE_TASK_NAME goes to that task.
 */
int call_daemon(struct wire_message *request, struct wire_message *answer, call_notice_fn *notice,
                void *data);

/* Its steps, for a caller with another patience. call_over() takes the connection, or its error. */
int call_connect(int fd, const char *path, int seconds);
int call_reach_daemon(int seconds);
int call_over(int connection, struct wire_message *request, struct wire_message *answer,
              call_notice_fn *notice, void *data);

/* The same at another of the daemon's sockets. */
int call_socket(const char *path, struct wire_message *request, struct wire_message *answer);

/* What to tell the user when call_daemon() failed. The caller frees it. */
char *call_failure(int error);

/* With no daemon to do it, leaves a `refused` record in the caller's own name. */
void call_record_refusal(const char *account, const char *reason);
