/*
 * "Run for you": paddock-monitor starts a command as the account, with the caller's descriptors,
 * cgroup and limits, and stays its parent. The monitor is root and outside the PID namespace. It
 * talks to the shell itself, so the command outlives the daemon. It is a program of its own, so
 * that the command is not forked from a process that holds secrets, or a large one.
 */
#pragma once

#include "agent/root/launch/order.h"

/* A child of the caller's. It exits with the command's status, as a shell would report it. */
struct launch_monitor {
    pid_t pid;   /* 0 if there is none */
    int channel; /* gives the reason if the command could not start */
};

/* Starts a monitor ahead of its command, unless there is one. */
int launch_prepare(struct launch_monitor *monitor);

/* Gives the command to that monitor, or to a new one. After a failure there is no monitor. */
int launch_start(struct launch_monitor *monitor, const struct launch *launch);

/* Ends and reaps a monitor that has not started its command. */
void launch_dismiss(struct launch_monitor *monitor);
