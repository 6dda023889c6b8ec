/*
 * The root side of an account's network: it makes the sockets inside the sandbox's network
 * namespace, runs the unprivileged worker that serves them, and writes the `egress` records.
 *
 * The caller is single-threaded and in the host's namespaces, and leaves the worker, a child
 * process, for this library to reap. On failure *error is one line that the caller frees.
 */
#pragma once

#include "agent/lib/message.h"
#include "agent/lib/plan_protocol.h"
#include "agent/root/network/flows.h"
#include "agent/root/network/hosts.h"
#include "agent/root/network/publish.h"
#include "agent/root/network/records.h"

#include <jansson.h>
#include <systemd/sd-event.h>

struct egress;

/* The descriptors stay the caller's. */
struct egress_options {
    const char *account;
    uid_t uid;
    int network; /* the namespace, whose loopback must be up */
    int state;   /* a folder that only root can reach, and that lasts as long as the namespace */
    int files;   /* SANDBOX_FILES_DIR, writable */
    struct egress_hooks hooks;
};

/*
 * Listens inside the namespace. Connections wait until the first rules have come. The worker starts
 * when it is first needed.
 *
 * A caller other than root must own the namespace's user namespace. Its worker runs as the caller,
 * nothing is recorded, and `state` may be -1.
 */
int egress_open(sd_event *event, const struct egress_options *options, struct egress **egress,
                char **error);

/*
 * Serves ASK_NETWORK, ASK_STORE, ASK_LOAD, ASK_CATCH_UP and ASK_DENIALS. Connections that new rules
 * deny are closed. If the rules cannot be handed on, the network is closed until egress_reopen()
 * succeeds.
 */
int egress_serve(struct egress *egress, const struct wire_message *request,
                 struct wire_message *answer, char **error);
int egress_reopen(struct egress *egress, char **error);

/*
 * The worker holds all rules to this JSON object, which is copied, from the next rules or the next
 * egress_reopen() on. At first there is no such limit.
 */
void egress_set_ceiling(struct egress *egress, const char *ceiling);

/* The digest of the settings that the rules came from. */
const char *egress_digest(const struct egress *egress);

/*
 * Stops listening, so that a successor can open the same namespace; either may come first. Open
 * connections go on under the successor's rules. `done` is called once, from the event loop, when
 * the last has ended, and may call egress_close().
 */
void egress_retire(struct egress *egress, void (*done)(void *userdata), void *userdata);

/* Ends the worker and its connections, and writes what is not yet on record. Accepts NULL. */
void egress_close(struct egress *egress);

/* `refusal` is NULL for a yes. */
void egress_answer_request(struct egress *egress, const char *id, const char *refusal);

/* Allows the host on every port for that many seconds; 0 is a denial, or no answer in time. */
void egress_answer(struct egress *egress, const char *host, uint64_t seconds);

/* The same with no request waiting. With 0, open connections to the host are closed. */
void egress_grant(struct egress *egress, const char *host, const char *id, uint64_t seconds);

/* With all that the worker has reported so far. */
struct records *egress_records(struct egress *egress);
