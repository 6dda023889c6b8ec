/*
 * "Run for you": a monitor process starts a command as the account, with the caller's descriptors,
 * cgroup and limits, and stays its parent. The monitor is root and outside the PID namespace. It
 * talks to the shell itself, so the command outlives the daemon.
 */
#pragma once

#include "agent/wire/message.h"

#include <sys/socket.h>

#define LAUNCH_MONITOR_NAME "paddock-monitor"

/* Everything here stays the caller's. */
struct launch {
    int client;                      /* the shell's connection; does not block */
    struct ucred peer;               /* the shell */
    int process;                     /* its folder in /proc */
    int failure;                     /* a pipe that gets the reason if the command cannot start */
    const struct wire_message *join; /* NULL to run outside the sandbox */
    const char *program;             /* NULL to look argv[0] up in the environment's PATH */
    const char *const *argv;
    const char *const *environment;
    const char *directory; /* NULL if the caller has none */
    bool moved;            /* the directory is not the caller's own */
};

/* The monitor's id. It exits with the command's status, as a shell would report it. */
pid_t launch_start(const struct launch *launch);
