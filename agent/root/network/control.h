/*
 * The root side of an account's network: it makes the sockets inside the sandbox's network
 * namespace, runs the unprivileged worker that serves them, and writes the `egress` records.
 *
 * The caller is single-threaded and in the host's namespaces, and leaves the worker, a child
 * process, for this library to reap. On failure *error is one line that the caller frees.
 */
#pragma once

#include "managed/settings.h"

#include <systemd/sd-event.h>

struct egress;

/*
 * Listens inside the namespace, whose loopback must be up. `state_fd` is a directory that only
 * root can reach and that lasts as long as the namespace. Both descriptors stay the caller's.
 * Connections wait until the first egress_set_rules(). The worker starts when it is first needed.
 *
 * A caller other than root must own the namespace's user namespace. Its worker runs as the caller,
 * nothing is recorded, and `state_fd` may be -1.
 */
int egress_open(sd_event *event, const char *account, int netns_fd, int state_fd,
                struct egress **egress, char **error);

/*
 * Applies the union of the settings' network rules; the boundary's come first. Connections that
 * they deny are closed. Costs nothing if the pointers are those of the last call. Takes its own
 * references. After a failure the network is closed until a call succeeds.
 */
int egress_set_rules(struct egress *egress, struct settings *const *list, size_t count,
                     char **error);

/*
 * Stops listening, so that a successor can open the same namespace; either may come first. Open
 * connections go on under the successor's rules. `done` is called once, from the event loop, when
 * the last has ended, and may call egress_close().
 */
void egress_retire(struct egress *egress, void (*done)(void *userdata), void *userdata);

/* Ends the worker and its connections, and writes what is not yet on record. Accepts NULL. */
void egress_close(struct egress *egress);

/*
 * Asks for approval of an unlisted host, when strictAllowlist is false. Gives the request's id,
 * which is copied at once, or NULL if it cannot be queued. Each request must later get one
 * egress_answer(), from outside this call. A host is asked about once, however many connections
 * wait for it.
 */
typedef const char *egress_ask_fn(const char *host, uint16_t port, void *userdata);

/* Without an approver an unlisted host is denied. */
void egress_set_approver(struct egress *egress, egress_ask_fn *ask, void *userdata);

/* Allows the host on every port for that many seconds; 0 is a denial, or no answer in time. */
void egress_answer(struct egress *egress, const char *host, uint64_t seconds);

/* Whether the namespace has the transparent route. Without it only the proxies work. */
bool egress_is_transparent(const struct egress *egress);

/* The number of denials so far: take it when a command starts, for egress_denial_note(). */
uint64_t egress_denial_count(struct egress *egress);

/*
 * One line, starting with "paddock: " and with no newline, about the denials after the first
 * `since`, or NULL if there are none or ignoreViolations quiets them. The caller frees it.
 */
char *egress_denial_note(struct egress *egress, uint64_t since, const struct settings *settings,
                         const char *command);

/*
 * A new array of the latest denials, oldest first: {time, host, port, route, reason, count}, with
 * key, rule, source and line where a rule decided. `time` is in seconds since the epoch, and the
 * port of a look-up is 0. Every string is safe to print.
 */
json_t *egress_recent_denials(struct egress *egress);

/* The rest needs no privilege and no open egress. */

/* NAME=VALUE for the proxy variables to set inside, until the next call; ends with NULL. */
const char *const *egress_environment(void);

/* The sandbox's /etc/resolv.conf. Static. */
const char *egress_resolv_conf(void);

/* The sandbox's /etc/hosts, which names this machine too. The caller frees it. */
char *egress_hosts(void);

/*
 * Explains HOST:PORT, or HOST for any port, without resolving it: a new object {allowed, reason,
 * key}, with rule, source and line where a rule decided. Gives -EINVAL for a malformed target.
 */
int egress_explain(struct settings *const *list, size_t count, const char *target, json_t **verdict,
                   char **error);

/* Whether the kernel can redirect, tried in a new network namespace. This one needs root. */
int egress_probe_redirect(char **error);
