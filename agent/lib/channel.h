/*
 * The sequenced-packet socket between the root side and the worker. A packet is a fixed header and
 * a fixed number of texts, with at most one descriptor, which only root may send.
 */
#pragma once

#include <stdint.h>

/* What the worker finds open. */
#define CHANNEL_FD 3
#define CHANNEL_NAMES_FD 4
#define CHANNEL_NAMES_SIZE ((size_t)2 << 20)

/*
 * 22.128.0.0/9, the addresses that stand for names inside. Many clients refuse every reserved
 * range, and this one is public, but has no public servers.
 */
#define CHANNEL_STAND_INS 0x16800000U
#define CHANNEL_STAND_IN_BITS 9

#define CHANNEL_TEXT_MAX 511

enum channel_type {
    /* To the worker. */
    CHANNEL_RULES,   /* a file with the rules; it also takes all listeners away */
    CHANNEL_LISTEN,  /* a socket; `number` is its role */
    CHANNEL_RETIRE,  /* accept what is waiting, then no more, and exit after the last connection */
    CHANNEL_PENDING, /* the request about HOST has the id in RULE */
    CHANNEL_REFUSE,  /* the request about HOST ended, for REASON. A yes comes as new rules */
    /* From the worker. */
    CHANNEL_ALLOWED, /* `number` is the rule's line */
    CHANNEL_DENIED,
    CHANNEL_ASK,
    CHANNEL_INJECTED, /* the credential named in RULE went to HOST */
    /* To the worker, about its reports up to the `number`th: those that allow, or deny a client. */
    CHANNEL_RECORDED,
    CHANNEL_UNRECORDED,
    /* To the worker, about the host's port in `number`, which publishes `port`. */
    CHANNEL_VISITOR, /* a connection to it */
    CHANNEL_VISITED, /* straight after that, one into the sandbox to go with it */
    CHANNEL_UNPUBLISHED,
    /* From the worker, about the connection with the serial in `number`. */
    CHANNEL_CLIENT, /* the next report is about it. It has the three CLIENT_ texts, if known */
    CHANNEL_CLOSED, /* RULE and KEY have the bytes that came from its server and went there */

    /* From the worker, it asks for the next two. To it, with a descriptor: see
     * agent/proxy/clients.h. */
    CHANNEL_FINDER,
    CHANNEL_DIAGNOSTICS,
    /* From the worker, it asks for a socket of the family in `port`, inside. To it, with that
     * socket and the same `number`. */
    CHANNEL_OWN_SOCKET,
    /* From the worker, with VERDICT and the connection's SERIAL. `number` is the rule's line. */
    CHANNEL_REQUEST,
    CHANNEL_PUSH,
    /* From the worker, with the ASK_ and CLIENT_ texts. `number` is the question's. */
    CHANNEL_ASK_REQUEST,
    CHANNEL_ASK_PUSH,
    /*
     * To the worker. With a question's `number` and an id in RULE, that question waits, and its
     * answer will have only the id. An answer is a yes unless it has a REASON.
     */
    CHANNEL_VERDICT,
    /* To the worker, with a pipe to close once it has reported all that its clients have done. */
    CHANNEL_CATCH_UP,
};

/* The process behind a connection, in a CHANNEL_CLIENT or CHANNEL_ASK packet. */
#define CLIENT_SESSION TEXT_SOURCE
#define CLIENT_PROCESS TEXT_RULE
#define CLIENT_PROGRAM TEXT_KEY

#define ASK_SHOWN TEXT_PATH
#define ASK_RECORDED TEXT_METHOD
#define PUSH_REPOSITORY TEXT_PATH
#define PUSH_REF TEXT_METHOD
#define PUSH_OLD TEXT_STATUS
#define PUSH_NEW TEXT_ADDRESS

enum channel_role {
    ROLE_PROXY,
    ROLE_TRANSPARENT,
    ROLE_RESOLVER,
    ROLE_HOST_PORT,
    ROLE_RESOLVER_TCP,
};

enum channel_text {
    TEXT_HOST,
    TEXT_ROUTE,
    TEXT_ADDRESS,
    TEXT_KEY,
    TEXT_RULE,
    TEXT_SOURCE,
    TEXT_REASON,
    TEXT_VERDICT,
    TEXT_METHOD,
    TEXT_PATH,
    TEXT_STATUS,
    TEXT_BYTES,
    TEXT_SERIAL,
    TEXT_COUNT,
};

struct channel_header {
    uint16_t type;
    uint16_t port;
    uint32_t number;
};

/* An absent text is NULL. */
struct channel_packet {
    struct channel_header header;
    const char *texts[TEXT_COUNT];
};

struct channel_storage {
    char bytes[sizeof(struct channel_header) + TEXT_COUNT * (CHANNEL_TEXT_MAX + 1)];
};

/* Cuts long texts short. `fd` is -1 or stays the caller's. Blocks if the socket does. */
int channel_send(int channel, const struct channel_packet *packet, int fd);

/*
 * Never blocks: gives -EAGAIN, or -ECONNRESET at the end. The texts point into the storage. *fd is
 * the caller's, or -1; with a NULL `fd` the kernel discards any descriptor.
 */
int channel_receive(int channel, struct channel_storage *storage, struct channel_packet *packet,
                    int *fd);
