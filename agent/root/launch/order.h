/*
 * What a monitor is told on its channel: a WIRE_EXEC message with the shell's two descriptors and
 * the command, and then, unless that has UNSANDBOXED, a WIRE_JOIN.
 */
#pragma once

#include "agent/lib/message.h"

#include <sys/socket.h>

#define ORDER_CHANNEL_FD 3

enum order_fd {
    ORDER_CLIENT,
    ORDER_PROCESS,
    ORDER_FDS,
};

/* Everything here stays the caller's. */
struct launch {
    int client;                /* the shell's connection; does not block */
    int process;               /* the shell's folder in /proc */
    struct wire_message *join; /* NULL to run outside the sandbox */
    const char *program;       /* NULL to look argv[0] up in the environment's PATH */
    const char *const *argv;
    const char *const *environment;
    const char *directory; /* NULL if the caller has none */
    bool moved;            /* the directory is not the caller's own */
};

/* Owns everything that it points to. */
struct order {
    struct launch launch;
    struct ucred peer; /* the shell */
    struct wire_message command;
    struct wire_message join;
};

/* Waits for it. */
int order_receive(struct order *order);

/* Wipes the command's environment, and closes the order's descriptors. */
void order_done(struct order *order);
