/* The two sockets by which callers come in: the daemon's, or a task's own. */
#pragma once

#include <sys/types.h>
#include <systemd/sd-event.h>

/* The connection stays the listener's. `uid` is the caller's, or the account that root names. */
typedef void listener_pass_fn(void *data, uid_t uid, int connection);

/* Listens in the folder, or on systemd's socket. *error is a line that the caller frees. */
int listener_open(sd_event *event, const char *folder, listener_pass_fn *to, void *data,
                  char **error);
void listener_close(void);
