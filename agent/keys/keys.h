/*
 * paddock-keys stands between ssh inside a sandbox and an OpenSSH agent outside. The agent holds
 * the keys and enforces their destinations. This program lets only three kinds of request reach it,
 * since others could add keys or load libraries, and has each signature recorded.
 */
#pragma once

#include "agent/keys/voucher.h"
#include "agent/lib/list.h"
#include "agent/lib/message.h"

/* From the agent protocol. */
enum agent_type {
    AGENT_FAILURE = 5,
    AGENT_SUCCESS = 6,
    AGENT_REQUEST_IDENTITIES = 11,
    AGENT_SIGN_REQUEST = 13,
    AGENT_SIGN_RESPONSE = 14,
    AGENT_EXTENSION = 27,
};

/* A @cert-authority line. */
struct authority {
    char *names, *key;
    EVP_PKEY *voucher; /* if the names have a pattern; see binding.c */
};

/* Public keys are in base64. */
struct keyring {
    int agent;                   /* an O_PATH descriptor of its socket, which has no name */
    struct list keys, hosts;     /* pairs: a key, and then what it is called */
    struct list listed, revoked; /* the keys of plain lines, and of @revoked ones */
    struct authority *authorities;
    size_t n_authorities;
};

/* hosts.c: appends a known_hosts file to `inside`, learns its keys, and says how ssh-add is to name
 * them. */
void hosts_read(int file, int inside, struct keyring *ring, int renamed, struct list *names);

/*
 * Whether the line covers a name in a certificate: by a whole name, or else `by_pattern`. Gives the
 * host as known_hosts would have it, which the caller frees; or NULL.
 */
char *authority_match(const struct authority *authority, const char *principal, bool by_pattern);

/*
 * binding.c: gives true if the request binds a session, and the agent has accepted that. *host is
 * then replaced with the server's name, or with NULL if that is not known.
 */
bool binding_pass_on(const struct keyring *ring, int agent, const struct frame *request,
                     char **host);

/* agent.c: starts the agent and gives it the order's keys. Adds a WIRE_TEXT for each failure. */
void agent_start(const struct wire_message *order, struct keyring *ring,
                 struct wire_message *answer);
int agent_connect(const struct keyring *ring);
/* Sends the frame, and replaces it with the answer. */
int agent_ask(int connection, struct frame *frame);

/* The name that goes with a key in such a list, or NULL. */
const char *keyring_name(const struct list *pairs, const char *key);

/* relay.c */
_Noreturn void relay_run(int listener, const struct keyring *ring);
