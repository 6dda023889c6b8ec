/*
 * A keeper is the root process that serves one account: its settings, sandbox, network and
 * records. Whatever the account's files or requests can block is that account's keeper.
 *
 * The daemon's first process starts it with a control socket, on which it passes connections as
 * wire messages of one descriptor. A message with none says that the policy has changed. An idle
 * keeper sends back the number of connections it has had, as a uint64_t. When the socket closes,
 * the keeper hands the sandbox over and ends with its last connection.
 */
#pragma once

#include <sys/types.h>

#define KEEPER_OPTION "--keeper"
#define KEEPER_CONTROL_FD 3

/* In the account's state folder. Its first line is the account's name. */
#define KEEPER_OWNER_FILE "owner"

/* Gives the exit status. */
int keeper_run(uid_t uid);
