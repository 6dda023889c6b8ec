/* Runs paddock-keys for a sandbox whose policy has sshKeys, and writes its records. */
#pragma once

#include "agent/root/broker/broker.h"

struct ssh_keys;

/* Starts, replaces or ends it, as the terms and the files that they name are now. Failures are
 * logged. */
void ssh_keys_follow(struct broker *broker);

/* Whether ssh inside would not find its files yet. Accepts NULL. */
bool ssh_keys_are_loading(const struct ssh_keys *keys);

/* Ends it, and leaves NULL. */
void ssh_keys_close(struct ssh_keys **keys);
