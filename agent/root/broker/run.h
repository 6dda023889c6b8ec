/*
 * A broker is the root process that serves one account: its settings, sandbox, network and
 * records. Whatever the account's files or requests can block is that account's broker.
 *
 * The daemon's first process starts it with a control socket, on which it passes connections as
 * wire messages of one descriptor. A message with none says that the policy has changed. An idle
 * broker sends back the number of connections it has had, as a uint64_t. When the socket closes,
 * the broker hands the sandbox over and ends with its last connection.
 */
#pragma once

#include <sys/types.h>

#define BROKER_OPTION "--broker"
#define BROKER_CONTROL_FD 3

/* Gives the exit status. */
int broker_run(uid_t uid);
